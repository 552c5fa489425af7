// node spider_rs.js SEED site|any: crawls with spider-rs, and writes one line for each page.
const fs = require("node:fs");
const { Website } = require("@spider-rs/spider-rs");

const [seed, scope] = process.argv.slice(2);
const output = fs.createWriteStream("out.jsonl");
const website = new Website(seed).withRespectRobotsTxt(true);
if (scope === "any") website.withExternalDomains(["*"]);

website
  .build()
  .crawl((error, page) => {
    const title = /<title>([^<]*)/.exec(page.content)?.[1];
    output.write(JSON.stringify({ url: page.url, status: page.statusCode, title }) + "\n");
  })
  .then(() => output.end(() => process.exit(0)));
