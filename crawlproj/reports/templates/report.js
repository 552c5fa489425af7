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
    for (let at = 1; at < gaps.length; at++) gaps[at] += gaps[at - 1];
  }

  const data = await unpack(document.getElementById("data").textContent);
  data.broken.forEach((row) => fromGaps(row[2]));
  data.redirects.forEach((row) => fromGaps(row[5]));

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

  function link(url) {
    let text = readable(oneSite && url.startsWith(origin) ? url.slice(origin.length - 1) : url);
    if (text === "/") text = "/ (home page)";
    if (text.length > 200) text = text.slice(0, 199) + "…";
    if (!/^https?:\/\//.test(url)) return text;
    return element("a", { href: url, title: url, target: "_blank", rel: "noreferrer" }, text);
  }

  const pill = (text, tone) => element("b", { className: `pill ${tone}` }, text);
  const note = (...parts) => element("small", {}, ...parts);
  const titled = (node) => [link(data.url[node]), note(data.title[node])];

  function listOf(nodes, search) {
    // What the reader searched for comes first.
    if (search) nodes = [...nodes.filter(search.hasUrl), ...nodes.filter((n) => !search.hasUrl(n))];
    const list = element("ul"), more = element("button", { type: "button", className: "more" });
    function extend(count) {
      const from = list.children.length;
      list.append(...nodes.slice(from, from + count).map((n) => element("li", {}, link(data.url[n]))));
      const left = nodes.length - list.children.length;
      more.hidden = !left;
      more.textContent = `and ${figure(left)} more`;
    }
    more.onclick = () => extend(MORE_LISTED);
    extend(nodes.length > FIRST_LISTED + 1 ? FIRST_LISTED : nodes.length);
    return [list, more];
  }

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
    cell: (row, search) => listOf(nodes(row), search),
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
    broken: [
      {
        name: "URL",
        value: ([node]) => data.url[node],
        cell: ([node, , , redirects], search) => [
          link(data.url[node]),
          ...(redirects.length ? [note("Reached by a redirect from", ...listOf(redirects, search))] : []),
        ],
        matches: ([node, , , redirects], search) => search.hasUrl(node) || redirects.some(search.hasUrl),
      },
      status("Problem", (row) => row[1], () => "bad"),
      pages("Linked from", (row) => row[2]),
      number("Pages", (row) => row[2].length),
    ],
    redirects: [
      {
        name: "Chain",
        value: ([nodes]) => data.url[nodes[0]],
        cell: ([nodes, hops, target]) => [
          link(data.url[nodes[0]]),
          ...nodes.map((node, at) => {
            const next = data.url[nodes[at + 1]], gap = !next && hops > nodes.length ? "… → " : "";
            const code = /^\d*/.exec(data.outcome[node])[0];
            return note(`${code} → ${gap}`, link(next ?? target));
          }),
        ],
        matches: ([nodes, , target], search) => nodes.some(search.hasUrl) || search.has(target),
      },
      status("Ends in", (row) => row[3], (row) => row[4]),
      pages("Linked from", (row) => row[5]),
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

  let searchableUrls;
  function searchFor(text) {
    const wanted = text.trim().toLowerCase();
    if (!wanted) return null;
    searchableUrls ??= data.url.map((url) => (url.includes("%") ? `${url} ${readable(url)}` : url).toLowerCase());
    const found = searchableUrls.map((url) => url.includes(wanted));
    return { has: (value) => value.toLowerCase().includes(wanted), hasUrl: (node) => found[node] };
  }

  function drawTable(section) {
    const columns = COLUMNS[section.id], find = (selector) => section.querySelector(selector);
    const perPage = section.id === "pages" ? ROWS_OF_ALL : ROWS;
    const previous = find(".previous"), next = find(".next"), input = find("input");
    let sorted = data[section.id], rows = sorted, search = null, first = 0;

    function show(from) {
      first = from;
      const shown = rows.slice(first, first + perPage);
      find("tbody").replaceChildren(...shown.map((row) => element("tr", {}, ...columns.map((column) => {
        const cell = element("td", { className: column.kind ?? "" }, ...column.cell(row, search));
        cell.dataset.name = column.name;
        return cell;
      }))));
      find(".pager span").textContent = rows.length
        ? `${figure(first + 1)}–${figure(first + shown.length)} of ${figure(rows.length)}`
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
      const keyed = data[section.id].map((row) => [column.value(row) ?? -1, row]);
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

  document.querySelectorAll("section").forEach(drawTable);
})();
