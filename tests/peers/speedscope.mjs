// speedscope.mjs MODULES FILE prints each stack that speedscope finds in a JFR file.
// It runs the reader that speedscope ships, through the bindings of that reader's own package.
import { readdirSync, readFileSync } from "node:fs";

const [modules, file] = process.argv.slice(2);
const release = `${modules}/speedscope/dist/release`;
const code = readdirSync(release).find((name) => name.endsWith(".wasm"));
const reader = await import(`${modules}/jfrview/jfrview.js`);
reader.initSync({ module: readFileSync(`${release}/${code}`) });
for (const sample of reader.interpret_jfr(readFileSync(file), true)) {
  console.log(sample.frames.map((frame) => frame.name).join(";"));
}
