"""The JavaScript that runs in a rendered page, ahead of the page's own."""

WATCH = """(() => {
  const QUIET_MS = 40, SHORT_TIMER_MS = 1000, MAX_TIMER_CHAIN = 5, SCROLL_MS = 1000;
  const MAX_POPUPS = 200;
  const {setTimeout, setInterval, clearTimeout, requestAnimationFrame} = window;
  const now = performance.now.bind(performance);
  const timers = new Set(), popups = [], firstBase = location.href;
  let lastActive = now(), chain = 0, transfers = 0;

  new MutationObserver(() => { lastActive = now(); })
    .observe(document, {childList: true, characterData: true, subtree: true});

  // A timer is awaited until it first fires. A long chain of them is a clock or an animation.
  const watched = (schedule) => (callback, delay, ...rest) => {
    if (typeof callback !== "function" || delay > SHORT_TIMER_MS) {
      return schedule(callback, delay, ...rest);
    }
    const link = chain + 1;
    const id = schedule(() => {
      if (timers.delete(id)) lastActive = now();
      chain = link;
      try { callback.apply(window, rest); } finally { chain = 0; }
    }, delay);
    if (link <= MAX_TIMER_CHAIN) timers.add(id);
    return id;
  };
  window.setTimeout = watched(setTimeout);
  window.setInterval = watched(setInterval);
  window.clearTimeout = window.clearInterval = (id) => { timers.delete(id); clearTimeout(id); };

  // On a busy machine, requests and answers spend longer on their way than any quiet spell.
  const arrived = () => { transfers--; lastActive = now(); };
  const readers = ["json", "text", "blob", "arrayBuffer"].map((name) => [Response.prototype, name]);
  for (const [owner, name] of [[window, "fetch"], ...readers]) {
    const original = owner[name];
    owner[name] = function (...args) {
      transfers++;
      return original.apply(this, args).finally(arrived);
    };
  }
  const {send} = XMLHttpRequest.prototype;
  XMLHttpRequest.prototype.send = function (body) {
    send.call(this, body);
    if (this.readyState === XMLHttpRequest.DONE) return;
    transfers++;
    this.addEventListener("loadend", arrived, {once: true});
  };

  window.open = (url) => {
    if (popups.length >= MAX_POPUPS) return null;
    try { if (url) popups.push(new URL(url, document.baseURI).href); } catch {}
    return null;
  };
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;
  // A move to about:blank or a blob makes no request that could be turned down.
  window.navigation?.addEventListener("navigate", (event) => {
    if (!event.destination.url.startsWith("http")) event.preventDefault();
  });

  // What waits for scrolling. Without styles, an element may listen that cannot scroll.
  const listening = new Set(), observed = new Map();
  const {addEventListener} = EventTarget.prototype;
  EventTarget.prototype.addEventListener = function (type) {
    if (["scroll", "scrollend"].includes(type)) listening.add(this ?? window);
    return addEventListener.apply(this ?? window, arguments);
  };
  const Observer = IntersectionObserver.prototype, {observe, unobserve, disconnect} = Observer;
  Observer.observe = function (target) {
    observe.call(this, target);
    observed.set(this, (observed.get(this) ?? new Set()).add(target));
  };
  Observer.unobserve = function (target) {
    unobserve.call(this, target);
    observed.get(this)?.delete(target);
  };
  Observer.disconnect = function () {
    disconnect.call(this);
    observed.delete(this);
  };

  const nextFrame = () => new Promise((resolve) => {
    requestAnimationFrame(() => setTimeout(resolve, 0));
    setTimeout(resolve, 250);
  });
  const elements = (root = document) => [...root.querySelectorAll("*")].flatMap(
    (element) => element.shadowRoot ? [element, ...elements(element.shadowRoot)] : element);
  const hrefs = (among) => among.filter((each) => each.matches("a[href]")).map((a) => a.href);
  const jump = (box, top) => box.scrollTo({top, behavior: "instant"});
  const size = () => [elements().length, document.scrollingElement?.scrollHeight ?? 0];
  const scrolledTo = new Map(), shown = new Set(), linksPassed = new Set();
  let largest = [-1, -1], isMidway = false;
  const hasMore = () => isMidway || size().some((value, n) => value > largest[n]);
  // A long list may keep only the rows that are in view.
  const removals = new MutationObserver((changes) => {
    for (const node of changes.flatMap((change) => [...change.removedNodes])) {
      if (node.matches) hrefs([node, ...elements(node)]).forEach((url) => linksPassed.add(url));
    }
  });

  async function scrollDown(boxes, isWatched) {
    const until = now() + SCROLL_MS;
    for (const box of boxes) {
      const end = box.scrollHeight, step = Math.min(box.clientHeight || innerHeight, innerHeight);
      for (let top = scrolledTo.get(box) ?? 0; isWatched && top + step < end; top += step) {
        if (now() > until) return false;
        jump(box, top);
        scrolledTo.set(box, top);
        await nextFrame();
      }
      jump(box, end);
    }
    await nextFrame();
    for (const target of listening) target.dispatchEvent(new Event("scroll"));
    return true;
  }

  // What is in a panel of its own has not come into view with the page's scrolling.
  async function showObserved() {
    const until = now() + SCROLL_MS;
    for (const [observer, targets] of [...observed]) {
      for (const target of [...targets]) {
        if (!targets.has(target) || !target.isConnected) continue;
        const {top, bottom, left, right} = target.getBoundingClientRect();
        if (top < innerHeight && bottom >= 0 && left < innerWidth && right >= 0) {
          // The end of a short list never leaves the view, so it is announced again.
          unobserve.call(observer, target);
          observe.call(observer, target);
        } else if (!shown.has(target) && bottom >= 0) {
          if (now() > until) return false;
          shown.add(target);
          target.scrollIntoView({behavior: "instant"});
          await nextFrame();
        }
      }
    }
    shown.clear();
    await nextFrame();
    return true;
  }

  // Rules that a script has added are in no element's text.
  function writeOutStyles(root) {
    const text = (sheet) => [...sheet.cssRules].map((rule) => rule.cssText).join("\\n");
    for (const style of root.querySelectorAll("style")) {
      if (style.sheet && !style.textContent.trim()) style.textContent = text(style.sheet);
    }
    for (const sheet of root.adoptedStyleSheets) {
      const style = Object.assign(document.createElement("style"), {textContent: text(sheet)});
      (root === document ? document.head : root)?.append(style);
    }
  }

  Object.defineProperty(window, "__crawlproj", {value: {
    async staysQuiet() {
      const start = now();
      await new Promise((resolve) => setTimeout(resolve, QUIET_MS));
      // After a busy spell this timer can run ahead of work that was waiting.
      await new Promise((resolve) => setTimeout(resolve, 0));
      return document.readyState === "complete" && !timers.size && !transfers
        && lastActive < start;
    },
    hasMore,
    // False if there was nothing new to scroll to.
    async scroll(whole) {
      const page = document.scrollingElement;
      if (!page || !hasMore()) return false;
      largest = size().map((value, n) => Math.max(value, largest[n]));
      const all = elements(), lazy = whole ? all.filter((each) => each.loading === "lazy") : [];
      lazy.forEach((each) => { each.loading = "eager"; });
      [window, document, ...all].forEach((each) => each.onscroll && listening.add(each));
      const isWatched = listening.size + observed.size > 0;
      if (!isWatched && !lazy.length && page.scrollHeight <= innerHeight) return false;
      removals.observe(document, {childList: true, subtree: true});
      const boxes = [page, ...all.filter((each) => each !== page && listening.has(each))];
      isMidway = !(await scrollDown(boxes, isWatched) && await showObserved());
      return true;
    },
    // False if the page cannot have noticed.
    async toTop() {
      [window, ...scrolledTo.keys()].forEach((box) => jump(box, 0));
      if (scrolledTo.size) await nextFrame();
      return scrolledTo.size > 0;
    },
    snapshot(maxLength, whole) {
      removals.disconnect();
      document.querySelectorAll("noscript").forEach((element) => element.remove());
      // A router may have changed the address that relative links start from.
      const moved = document.baseURI.split("#")[0] !== firstBase.split("#")[0];
      if (moved && !document.querySelector("base[href]")) {
        const base = document.createElement("base");
        base.href = document.baseURI;
        document.head?.prepend(base);
      }
      const all = elements(), shadowRoots = all.flatMap((element) => element.shadowRoot ?? []);
      if (whole) [document, ...shadowRoots].forEach(writeOutStyles);
      const root = document.documentElement ?? document.createElement("html");
      const html = (document.compatMode === "BackCompat" ? "" : "<!DOCTYPE html>")
        + root.cloneNode().outerHTML.replace(/<\\/[^<]*$/, "")
        + root.getHTML({shadowRoots}) + "</html>";
      const routes = hrefs(all).filter((url) => /#[/!]/.test(url));
      const links = [...popups, ...linksPassed, ...routes];
      return [html.length > maxLength ? null : html.toWellFormed(), links];
    },
  }});
})()"""

STAYS_QUIET = "__crawlproj.staysQuiet()"
SCROLL = "whole => __crawlproj.scroll(whole)"
HAS_MORE = "__crawlproj.hasMore()"
TO_TOP = "__crawlproj.toTop()"
SNAPSHOT = "([maxLength, whole]) => __crawlproj.snapshot(maxLength, whole)"
