// node dawn.mjs FOLDER: has Dawn, Chrome's WebGPU, compile each portable kernel there within the default limits.
// It needs no driver, and the npm package `webgpu` beside this file.
import fs from "node:fs";
import path from "node:path";
import { create } from "webgpu";

const folder = process.argv[2];
const gpu = create(["backend=null"]);
const device = await (await gpu.requestAdapter()).requestDevice();

async function refusal(code) {
  device.pushErrorScope("validation");
  device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code }) } });
  return (await device.popErrorScope())?.message;
}

// Tests also make kernels for other targets. On a portable device, wgpu itself refuses these features.
const forAnotherTarget = /var<immediate>|^enable |\b[iu]64\(|\bsubgroup[A-Z_]/m;

let [checked, refused] = [0, 0];
for (const name of fs.readdirSync(folder).filter((name) => name.endsWith(".wgsl"))) {
  const code = fs.readFileSync(path.join(folder, name), "utf8");
  if (forAnotherTarget.test(code)) continue;
  const message = await refusal(code);
  checked += 1;
  if (message) {
    refused += 1;
    console.log(`${name}: ${message}`);
  }
}
console.log(`${checked} kernels, ${refused} refused`);
const refusesNonsense = Boolean(await refusal("nonsense"));
process.exit(checked > 0 && refused === 0 && refusesNonsense ? 0 : 1);
