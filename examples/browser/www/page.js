// The page's half in JavaScript: files, canvases and progress. `module.js` is built from ../src/lib.rs.
import init, { Gpu, Picture } from "./module.js";

const SIDE = 224;
const find = (selector, within = document) => within.querySelector(selector);
const copyOf = (template) => find(template).content.cloneNode(true);
const input = find("#picker input");

function resetSteps(...ids) {
  for (const row of ids.map((id) => find(id))) {
    row.replaceChildren(row.firstChild, copyOf("#step"));
    delete row.dataset.state;
  }
}

// Runs and times `work`, which may report its share done and leave a note.
async function step(id, work) {
  const [row, start] = [find(id), performance.now()];
  const progress = (share) => (find("progress", row).value = share);
  const note = (text) => (find("small", row).textContent = text);
  row.dataset.state = "running";
  try {
    const result = await work({ progress, note });
    const time = performance.now() - start;
    find("time", row).textContent = time < 1000 ? `${time.toFixed(0)} ms` : `${(time / 1000).toFixed(1)} s`;
    row.dataset.state = "done";
    progress(1);
    return result;
  } catch (error) {
    row.dataset.state = "failed";
    throw error;
  }
}

function showError(error) {
  Object.assign(find("#error"), { hidden: false, textContent: error.message });
}

async function download(url, { progress, note } = {}) {
  const response = await fetch(url).catch((error) => ({ statusText: error.message }));
  if (!response.ok) throw new Error(`${url} could not be downloaded (${response.statusText}). The server’s --help tells how to give it as a file.`);
  const total = Number(response.headers.get("Content-Length"));
  let received = 0;
  const transform = (chunk, output) => {
    received += chunk.length;
    note?.(`${(received / 1e6).toFixed(1)} MB`);
    if (total) progress?.(received / total);
    output.enqueue(chunk);
  };
  return new Response(response.body.pipeThrough(new TransformStream({ transform })));
}

async function openGpu({ note }) {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("This browser offers no GPU through WebGPU. It may be switched off, or the browser too old.");
  note(adapter.info.description || `${adapter.info.vendor} ${adapter.info.architecture}`);
  await init();
  return Gpu.open();
}

async function loadNetwork(gpu) {
  const [weights, labels] = await step("#download", async (report) => [
    await (await download("weights.safetensors", report)).arrayBuffer(),
    await (await download("labels.json")).json(),
  ]);
  return { classifier: await step("#upload", () => gpu.load(new Uint8Array(weights))), names: labels.id2label };
}

async function decode(file) {
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none" }).catch(() => {
    throw new Error(`${file.name} is no picture that this browser can read.`);
  });
  const { width, height } = bitmap;
  const canvas = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  canvas.drawImage(bitmap, 0, 0);
  bitmap.close();
  return new Picture(canvas.getImageData(0, 0, width, height).data, width, height);
}

function draw(id, rgba) {
  find(id).getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(rgba), SIDE), 0, 0);
}

function showClasses({ classes, probabilities }, names) {
  const rows = Array.from(classes, (number, rank) => {
    const row = find("li", copyOf("#class"));
    row.dataset.class = number;
    find("span", row).textContent = names?.[number]?.split(",")[0] ?? `class ${number}`;
    find("b", row).textContent = `${(100 * probabilities[rank]).toFixed(1)}%`;
    find("progress", row).value = probabilities[rank];
    return row;
  });
  find("#classes").replaceChildren(...rows);
}

async function examine(picture, gpu, network) {
  resetSteps("#kernel", "#first", "#again");
  find("#classes").replaceChildren();
  draw("#crop", picture.rgba());
  const edges = await step("#kernel", () => gpu.edges(picture));
  draw("#edges", Array.from(edges).flatMap((grey) => [grey, grey, grey, 255]));

  const { classifier, names } = await network;
  showClasses(await step("#first", ({ progress }) => classifier.classify(picture, progress)), names);
  await step("#again", async ({ note }) => note(`${(await classifier.classify(picture)).launches} launches`));
}

async function start() {
  resetSteps("#open", "#download", "#upload", "#kernel", "#first", "#again");
  const gpu = await step("#open", openGpu);
  // A picture can be chosen while the weights come.
  const network = loadNetwork(gpu);
  network.catch(showError);

  async function take(file) {
    if (!file || input.disabled) return;
    input.disabled = find("#error").hidden = true;
    let picture;
    try {
      picture = await decode(file);
      await examine(picture, gpu, network);
    } catch (error) {
      showError(error);
    }
    picture?.free();
    Object.assign(input, { disabled: false, value: "" });
  }
  input.addEventListener("change", () => take(input.files[0]));
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    take(event.dataTransfer.files[0]);
  });
  input.disabled = false;
}

start().catch(showError);
