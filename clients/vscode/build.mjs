import { copyFile, readFile, rm, writeFile } from "node:fs/promises";
import { readdirSync } from "node:fs";
import { build } from "esbuild";

await rm("dist", { recursive: true, force: true });
const shared = { bundle: true, minify: true, metafile: true, outdir: "dist", target: "es2022" };
const bundles = await Promise.all([
  build({
    ...shared,
    entryPoints: ["src/host/extension.ts"],
    platform: "node",
    external: ["vscode"],
  }),
  build({ ...shared, entryPoints: { page: "src/page/main.tsx" }, loader: { ".ttf": "file" } }),
]);

// What is bundled brings its licence along.
const inputs = bundles.flatMap((bundle) => Object.keys(bundle.metafile.inputs));
const packages = inputs.flatMap(
  (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
);
const notices = [];
for (const folder of [...new Set(packages)].sort()) {
  for (const name of readdirSync(folder).filter((name) => /^licen[sc]e/i.test(name))) {
    notices.push(
      `${folder.split("node_modules/").at(-1)}\n\n${await readFile(`${folder}/${name}`)}`,
    );
  }
}
await writeFile("dist/NOTICES.txt", notices.join("\n\n"));
await copyFile("../../LICENSE", "LICENSE");
