"use strict";
// Draws the tables. A site's text only ever becomes a text node, or the address of an http link.
(async () => {
  const ROWS = 10, ROWS_OF_ALL = 25, FIRST_LISTED = 3, MORE_LISTED = 200;
  const figure = (number) => number.toLocaleString("en");

  async function unpack(base64) {
    const text = atob(base64), bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Response(stream).json();
  }

  function fromGaps(gaps) {
    let node = 0;
    return gaps.map((gap) => (node += gap));
  }

  const data = await unpack(document.getElementById("data").textContent);
  const findings = data.findings.map(([check, target, detail, known, gaps, lines, texts, through]) => (
    { check, target, detail, known, nodes: fromGaps(gaps), lines, texts, through }
  ));
  const aliases = new Map(data.aliases), redirects = new Map(data.next);
  const linking = (node) => fromGaps(data.sources[node]).filter((source) => !aliases.has(source));

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  // Where a report is mostly about one site, the path says it all.
  const origin = (data.url[data.central[0]] ?? "").split("/", 3).join("/") + "/";
  const oneSite = data.url.filter((url) => url.startsWith(origin)).length > 0.8 * data.url.length;

  function readable(url) {
    try {
      return decodeURI(url).replace(/[\p{C}\p{Z}]/gu, encodeURIComponent);
    } catch {
      return url;
    }
  }

  function shown(url) {
    let text = readable(oneSite && url.startsWith(origin) ? url.slice(origin.length - 1) : url);
    if (text === "/") text = "/ (home page)";
    return text.length > 200 ? text.slice(0, 199) + "…" : text;
  }

  const isOnTheWeb = (url) => /^https?:\/\//.test(url) && !url.startsWith(data.placeholder);
  function link(url, text = shown(url)) {
    if (!isOnTheWeb(url)) return text;
    return element("a", { href: url, title: url, target: "_blank", rel: "noreferrer" }, text);
  }

  const view = (node) => element("a", { href: `#page-${node}`, title: data.url[node] }, shown(data.url[node]));
  const pill = (text, tone) => element("b", { className: `pill ${tone}` }, text);
  const note = (...parts) => element("small", { className: "note" }, ...parts);
  const titled = (node) => [view(node), note(data.title[node])];
  const unhosted = (text) => text.replaceAll(data.placeholder, "/");

  function listOf(entries, draw, isWanted, first = FIRST_LISTED) {
    // What the reader searched for comes first.
    if (isWanted) entries = [...entries.filter(isWanted), ...entries.filter((e) => !isWanted(e))];
    const list = element("ul"), more = element("button", { type: "button", className: "more" });
    function extend(count) {
      const from = list.children.length;
      list.append(...entries.slice(from, from + count).map((e) => element("li", {}, ...draw(e))));
      const left = entries.length - list.children.length;
      more.hidden = !left;
      more.textContent = `and ${figure(left)} more`;
    }
    more.onclick = () => extend(MORE_LISTED);
    extend(entries.length > first + 1 ? first : entries.length);
    return [list, more];
  }

  // Where on its page a finding's fault stands.
  function where({ lines, texts, through }, at) {
    const parts = [lines[at] && `line ${lines[at]}`, texts[at] && `“${texts[at]}”`, through[at] && `through ${shown(through[at])}`];
    return element("span", { className: "where" }, parts.filter(Boolean).join(", "));
  }

  const subject = ({ target, detail, known }) => [
    ...(target ? [link(target), note(unhosted(detail))] : [unhosted(detail)]),
    ...(known ? [note("In the baseline")] : []),
  ];

  const time = (s) => (s < 0.9995 ? `${Math.round(s * 1000)} ms` : `${s.toFixed(2)} s`);
  const size = (bytes) =>
    bytes < 1000 ? `${bytes} B` : bytes < 999500 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;

  // A column sorts by `value`, draws with `cell`, and is searched with `matches`.
  const number = (name, value, spell = figure) => ({
    name, value, kind: "number", cell: (row) => [value(row) === null ? "" : spell(value(row))],
  });
  const words = (name, value) => ({
    name, value, cell: (row) => [value(row)], matches: (row, search) => search.has(value(row)),
  });
  const status = (name, value, tone) => ({
    ...words(name, value), kind: "status", cell: (row) => [pill(value(row), tone(row))],
  });
  const page = (node = (row) => row) => ({
    name: "URL",
    value: (row) => data.url[node(row)],
    cell: (row) => titled(node(row)),
    matches: (row, search) => search.hasUrl(node(row)) || search.has(data.title[node(row)]),
  });
  const pages = (name, nodes) => ({
    name,
    value: (row) => nodes(row).length,
    cell: (row, search) => listOf(nodes(row), (node) => [view(node)], search?.hasUrl),
    matches: (row, search) => nodes(row).some(search.hasUrl),
  });
  const answer = status("Status", (n) => data.outcome[n], (n) => data.tone[n]);
  const depth = number("Depth", (n) => data.depth[n]);
  const elapsed = number("Time", (n) => data.elapsed[n], time);
  const bytes = number("Size", (n) => data.size[n], size);
  const inlinks = number("Links in", (n) => data.inlinks[n]);
  const group = [
    words("Title", (nodes) => data.title[nodes[0]] || "(no title)"),
    pages("Found at", (nodes) => nodes),
    number("Pages", (nodes) => nodes.length),
  ];
  const CHANGE_TONES = { new: "good", changed: "warn", gone: "bad" };

  const COLUMNS = {
    redirects: [
      {
        name: "Chain",
        value: ([nodes]) => data.url[nodes[0]],
        cell: ([nodes, hops, target]) => [
          view(nodes[0]),
          ...nodes.map((node, at) => {
            const next = data.url[nodes[at + 1]], gap = !next && hops > nodes.length ? "… → " : "";
            const code = /^\d*/.exec(data.outcome[node])[0];
            return note(`${code} → ${gap}`, link(next ?? target));
          }),
        ],
        matches: ([nodes, , target], search) => nodes.some(search.hasUrl) || search.has(target),
      },
      status("Ends in", (row) => row[3], (row) => row[4]),
      pages("Linked from", ([nodes]) => linking(nodes[0])),
      number("Hops", (row) => row[1]),
    ],
    titles: group,
    content: group,
    orphans: [page(), bytes],
    traps: [words("Pattern", (row) => row[0]), number("URLs left", (row) => row[1])],
    unread: [page(), answer],
    changes: [page((row) => row[0]), status("Change", (row) => row[1], (row) => CHANGE_TONES[row[1]])],
    slowest: [page(), answer, bytes, elapsed],
    central: [page(), depth, inlinks, number("PageRank", (n) => data.rank[n], (rank) => rank.toFixed(2))],
    pages: [page(), answer, depth, inlinks, bytes, elapsed],
  };

  // A check's rows are its findings, or just pages where it has no more to say of them.
  function tableOf(check) {
    const rows = findings.filter((finding) => finding.check === check);
    if (rows.every((row) => !row.target && !row.detail)) return [rows.flatMap((row) => row.nodes), [page(), inlinks]];
    for (const row of rows) row.count = new Set(row.nodes).size;
    return [rows, [
      {
        name: rows[0].target ? "Address" : "Finding",
        value: (row) => row.target || row.detail,
        cell: subject,
        matches: (row, search) => search.has(row.target) || search.has(row.detail),
      },
      {
        ...pages("Found on", (row) => row.nodes),
        cell: (row, search) => listOf(
          [...row.nodes.keys()],
          (at) => [view(row.nodes[at]), " ", where(row, at)],
          search && ((at) => search.hasUrl(row.nodes[at])),
        ),
      },
      number("Pages", (row) => row.count),
    ]];
  }

  let searchableUrls;
  function searchFor(text) {
    const wanted = text.trim().toLowerCase();
    if (!wanted) return null;
    searchableUrls ??= data.url.map((url) => (url.includes("%") ? `${url} ${readable(url)}` : url).toLowerCase());
    const found = searchableUrls.map((url) => url.includes(wanted));
    return { has: (value) => value.toLowerCase().includes(wanted), hasUrl: (node) => found[node] };
  }

  function drawTable(section) {
    const [all, columns] = section.matches(".check") ? tableOf(section.id) : [data[section.id], COLUMNS[section.id]];
    const find = (selector) => section.querySelector(selector);
    const perPage = section.id === "pages" ? ROWS_OF_ALL : ROWS;
    const previous = find(".previous"), next = find(".next"), input = find("input");
    let sorted = all, rows = sorted, search = null, first = 0;

    function show(from) {
      first = from;
      const visible = rows.slice(first, first + perPage);
      find("tbody").replaceChildren(...visible.map((row) => element("tr", {}, ...columns.map((column) => {
        const cell = element("td", { className: column.kind ?? "" }, ...column.cell(row, search));
        cell.dataset.name = column.name;
        return cell;
      }))));
      find(".pager span").textContent = rows.length
        ? `${figure(first + 1)}–${figure(first + visible.length)} of ${figure(rows.length)}`
        : "Nothing matches";
      previous.hidden = next.hidden = rows.length <= perPage;
      previous.disabled = !first;
      next.disabled = first + perPage >= rows.length;
    }

    function filter() {
      search = searchFor(input.value);
      const searched = columns.filter((column) => column.matches);
      rows = search ? sorted.filter((row) => searched.some((c) => c.matches(row, search))) : sorted;
      show(0);
    }

    function sort(column, head) {
      const was = head.getAttribute("aria-sort");
      const ascending = was ? was === "descending" : typeof column.value(sorted[0]) === "string";
      for (const other of head.parentNode.children) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      const keyed = all.map((row) => [column.value(row) ?? -1, row]);
      keyed.sort(([a], [b]) => ((a > b) - (a < b)) * (ascending ? 1 : -1));
      sorted = keyed.map(([, row]) => row);
      filter();
    }

    find("thead tr").append(...columns.map((column) => {
      const head = element("th", { className: column.kind ?? "", scope: "col" });
      head.append(element("button", { type: "button", onclick: () => sort(column, head) }, column.name));
      return head;
    }));
    input.oninput = filter;
    previous.onclick = () => show(first - perPage);
    next.onclick = () => show(first + perPage);
    filter();
  }

  function findingOn(node, finding) {
    const { title, tone, fix } = document.getElementById(finding.check).dataset;
    const places = [...finding.nodes.keys()].filter((at) => finding.nodes[at] === node && finding.lines[at]);
    return [element(
      "div", { className: "finding" },
      pill(title, tone), " ", ...subject(finding), ...listOf(places, (at) => [where(finding, at)]), note(`Fix: ${fix}`),
    )];
  }

  function pageView(node) {
    const url = data.url[node], card = (...parts) => element("div", { className: "card" }, ...parts);
    const heading = (text, entries) => element("h3", {}, `${text} `, pill(figure(entries.length), "plain"));
    const own = findings.filter((finding) => finding.target === url || finding.nodes.includes(node));
    const others = [...redirects, ...aliases].filter(([, to]) => to === node).map(([from]) => from);
    const sources = [...new Set([node, ...others].flatMap(linking))];
    const arriving = others.filter((other) => redirects.has(other));
    const figures = [answer, depth, bytes, elapsed].map((column) => (
      element("div", {}, element("dt", {}, column.name), element("dd", {}, ...column.cell(node)))
    ));
    return [
      element("a", { href: "#overview" }, "← All findings"),
      card(element("h2", {}, data.title[node] || shown(url)), link(url, unhosted(readable(url))), element("dl", {}, ...figures)),
      card(heading("Findings", own), ...listOf(own, (finding) => findingOn(node, finding), null, ROWS_OF_ALL)),
      card(heading("Linked from", sources), ...listOf(sources, titled, null, ROWS_OF_ALL)),
      ...(arriving.length ? [card(heading("Redirected from", arriving), ...listOf(arriving, titled))] : []),
    ];
  }

  // A page's view has an address of its own, so that the browser's Back button leaves it.
  let scrolled = 0;
  function route() {
    const node = Number(/^#page-(\d+)$/.exec(location.hash)?.[1] ?? NaN), isPage = node in data.url;
    const overview = document.getElementById("overview"), article = document.getElementById("view");
    const wasPage = overview.hidden;
    if (!wasPage) scrolled = scrollY;
    article.replaceChildren(...(isPage ? pageView(node) : []));
    [overview.hidden, article.hidden] = [isPage, !isPage];
    if (isPage || wasPage) scrollTo(0, isPage ? 0 : scrolled);
  }

  document.querySelectorAll("section").forEach(drawTable);
  addEventListener("hashchange", route);
  route();
})();
