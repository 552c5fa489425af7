// node spider_rs.js SEED...: crawls with spider-rs, and writes one line for each page.
const fs = require("node:fs");
const { Website } = require("@spider-rs/spider-rs");

const SITES_AT_ONCE = 256;
const seeds = process.argv.slice(2).values();
const output = fs.createWriteStream("out.jsonl");

function takePage(error, page) {
  const title = /<title>([^<]*)/.exec(page.content)?.[1];
  output.write(JSON.stringify({ url: page.url, status: page.statusCode, title }) + "\n");
}

// A Website stays on its host, so each seed needs one.
async function crawlSeeds() {
  for (const seed of seeds) {
    await new Website(seed).withRespectRobotsTxt(true).build().crawl(takePage);
  }
}

Promise.all(Array.from({ length: SITES_AT_ONCE }, crawlSeeds)).then(() =>
  output.end(() => process.exit(0)),
);
