"""The JavaScript that runs in a rendered page, ahead of the page's own."""

WATCH = """(() => {
  const QUIET_MS = 40, SHORT_TIMER_MS = 1000, MAX_TIMER_CHAIN = 5;
  const {setTimeout, setInterval, clearTimeout} = window;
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
    try { if (url) popups.push(new URL(url, document.baseURI).href); } catch {}
    return null;
  };
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;
  // A move to about:blank or a blob makes no request that could be turned down.
  window.navigation?.addEventListener("navigate", (event) => {
    if (!event.destination.url.startsWith("http")) event.preventDefault();
  });

  Object.defineProperty(window, "__crawlproj", {value: {
    async staysQuiet() {
      const start = now();
      await new Promise((resolve) => setTimeout(resolve, QUIET_MS));
      // After a busy spell this timer can run ahead of work that was waiting.
      await new Promise((resolve) => setTimeout(resolve, 0));
      return document.readyState === "complete" && !timers.size && !transfers
        && lastActive < start;
    },
    snapshot(maxLength) {
      document.querySelectorAll("noscript").forEach((element) => element.remove());
      // A router may have changed the address that relative links start from.
      const moved = document.baseURI.split("#")[0] !== firstBase.split("#")[0];
      if (moved && !document.querySelector("base[href]")) {
        const base = document.createElement("base");
        base.href = document.baseURI;
        document.head?.prepend(base);
      }
      const html = "<!DOCTYPE html>" + (document.documentElement?.outerHTML ?? "");
      return [html.length > maxLength ? null : html.toWellFormed(), popups];
    },
  }});
})()"""

STAYS_QUIET = "__crawlproj.staysQuiet()"
SNAPSHOT = "maxLength => __crawlproj.snapshot(maxLength)"
