// SPDX-License-Identifier: LGPL-2.1-or-later
// Live captions through the Realtime socket, and subtitles through an upload. Addresses are
// relative, so that a proxy may put the server under any path. Words only ever become text nodes.

const PARAGRAPH_SILENCE_MS = 1000;
const TRANSCRIPTION = "conversation.item.input_audio_transcription.";
const MICROPHONE_FAULTS = {
  NotAllowedError: "The microphone is blocked. Allow it for this page, and try again.",
  NotFoundError: "No microphone was found.",
};

const element = (id) => document.getElementById(id);
const captions = element("captions");
let models = [];
let stop = null; // ends the captions or the upload that is under way

function tell(text, isError = false) {
  element("status").textContent = text;
  element("status").classList.toggle("error", isError);
}

function offerDownload(name, text) {
  const link = element("download");
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name;
  link.textContent = `Download ${name}`;
  link.hidden = false;
}

async function request(path, options = {}) {
  const key = element("key").value.trim();
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    element("key-form").hidden = false;
    element("key").focus();
    throw new Error(key ? "The API key is wrong." : "Enter the server's API key.");
  }
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ? body.error.message : `The server answered ${response.status}.`);
}

// Choices

function listLanguages() {
  const select = element("language");
  const chosen = select.value;
  const names = new Intl.DisplayNames(["en"], { type: "language" });
  const codes = models[element("model").selectedIndex].languages;
  const options = codes.map((code) => new Option(names.of(code), code, false, code === chosen));
  options.sort((a, b) => a.text.localeCompare(b.text));
  select.replaceChildren(select.options[0], ...options);
}

async function listModels() {
  models = (await (await request("v1/models")).json()).data;
  element("key-form").hidden = true;
  element("model").replaceChildren(...models.map((model) => new Option(model.id)));
  element("model-field").hidden = models.length < 2;
  listLanguages();
}

// Live captions

// The open turn: its final words, and after them the partial ones, which screen readers skip.
class Turn {
  constructor() {
    this.line = document.createElement("p");
    this.line.dir = "auto";
    this.partial = this.line.appendChild(document.createElement("span"));
    this.partial.className = "partial";
    this.partial.setAttribute("aria-hidden", "true");
    captions.append(this.line);
  }

  show(final, partial) {
    const fromEnd = captions.scrollHeight - captions.scrollTop - captions.clientHeight;
    if (final) this.partial.before(final);
    this.partial.textContent = partial;
    if (fromEnd < captions.clientHeight / 4) captions.scrollTop = captions.scrollHeight;
  }

  end() {
    this.partial.remove();
    this.line.normalize();
    if (!this.line.textContent) this.line.remove();
  }
}

// A browser does not tell why a handshake failed.
async function explainRefusal() {
  await request("v1/models");
  await request("health");
  throw new Error("The server is full, or a proxy does not pass WebSockets. Try again later.");
}

function connect() {
  const address = new URL("v1/realtime?intent=transcription&partials=true", location.href);
  const key = element("key").value.trim();
  address.protocol = address.protocol.replace("http", "ws");
  address.searchParams.set("model", element("model").value);
  if (!/^[\w!#$%&'*+.^`|~-]*$/.test(key)) {
    throw new Error("A browser cannot send this key to a WebSocket. Use letters and digits.");
  }
  const protocols = key ? ["realtime", `openai-insecure-api-key.${key}`] : ["realtime"];
  const socket = new WebSocket(address, protocols);
  return new Promise((resolve, reject) => {
    socket.onopen = () => resolve(socket);
    socket.onclose = reject;
  }).catch(explainRefusal);
}

// Settles when the server has answered the `clear` that follows the last commit.
function showEvents(socket) {
  let turn = new Turn();
  return new Promise((resolve, reject) => {
    socket.onclose = () => reject(new Error("The connection was lost, and captions have stopped."));
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.type === `${TRANSCRIPTION}delta`) turn.show(event.delta, "");
      if (event.type === "steno.partial") turn.show("", event.text);
      if (event.type === `${TRANSCRIPTION}completed`) {
        turn.end();
        turn = new Turn();
      }
      if (event.type === "input_audio_buffer.cleared") resolve();
      if (event.type === "error") reject(new Error(event.error.message));
    };
  }).finally(() => {
    socket.onmessage = null;
    turn.end();
  });
}

function describeSession(rate) {
  const input = {
    format: { type: "audio/pcm", rate },
    transcription: { language: element("language").value || null },
    turn_detection: { type: "server_vad", silence_duration_ms: PARAGRAPH_SILENCE_MS },
  };
  return { type: "transcription", audio: { input } };
}

async function openMicrophone() {
  if (!navigator.mediaDevices) {
    throw new Error("A browser lends its microphone only to a page on localhost or HTTPS.");
  }
  // These are made for calls: they would take out speech from loudspeakers and from across a room.
  const audio = { echoCancellation: false, noiseSuppression: false };
  return navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(MICROPHONE_FAULTS[error.name] || `The microphone failed: ${error.message}`);
  });
}

async function listen(signal, cleanUps) {
  tell("Opening the microphone…");
  const context = new AudioContext();
  cleanUps.push(() => context.close());
  await context.audioWorklet.addModule("capture.js");
  const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
  const capture = new AudioWorkletNode(context, "capture", mono);
  const microphone = await openMicrophone();
  const [track] = microphone.getTracks();
  cleanUps.push(() => track.stop());
  // The port keeps what is said from here on, until it has a listener.
  context.createMediaStreamSource(microphone).connect(capture);
  const socket = await connect();
  cleanUps.push(() => socket.close());
  if (signal.aborted) throw signal.reason;

  const send = (type, members) => socket.send(JSON.stringify({ type, ...members }));
  send("session.update", { session: describeSession(context.sampleRate) });
  capture.port.onmessage = ({ data }) => {
    const audio = btoa(String.fromCharCode(...new Uint8Array(data)));
    send("input_audio_buffer.append", { audio });
  };

  const finish = () => {
    capture.port.onmessage = null;
    send("input_audio_buffer.commit");
    send("input_audio_buffer.clear");
  };
  signal.onabort = finish;
  track.onended = finish;
  // A phone that goes dark stops listening.
  if (navigator.wakeLock) {
    const awake = navigator.wakeLock.request("screen").catch(() => null);
    cleanUps.push(() => awake.then((lock) => lock && lock.release()));
  }

  cleanUps.push(() => {
    const lines = [...captions.querySelectorAll("p")].map((line) => `${line.textContent}\n`);
    if (lines.length) offerDownload("captions.txt", lines.join(""));
  });
  captions.querySelectorAll("pre").forEach((subtitles) => subtitles.remove());
  tell("Listening. Words in yellow italics may still change.");
  await showEvents(socket);
  if (!signal.aborted) throw new Error("The microphone has gone, and captions have stopped.");
  tell("Stopped.");
}

// Files

async function subtitle(file, signal) {
  const format = element("format").value;
  const body = new FormData();
  body.set("model", element("model").value);
  body.set("language", element("language").value);
  body.set("response_format", format);
  body.set("file", file);
  tell(`Transcribing ${file.name}…`);

  const response = await request("v1/audio/transcriptions", { method: "POST", body, signal });
  const text = await response.text();
  const warning = response.headers.get("Steno-Warning");
  const preview = document.createElement("pre");
  preview.textContent = text;
  captions.replaceChildren(preview);
  offerDownload(`${file.name.replace(/\.[^.]*$/, "")}.${format === "text" ? "txt" : format}`, text);
  element("download").focus();
  if (warning) tell(`${file.name}: ${warning}`, true);
  else if (text.replace("WEBVTT", "").trim()) tell(`${file.name} is done.`);
  else tell(`No speech was found in ${file.name}.`, true);
}

// One task at a time, which the main button stops.

async function run(stopLabel, task) {
  const controller = new AbortController();
  const choices = ["language", "model", "choose", "format"].map(element);
  const cleanUps = [];
  const startLabel = element("listen").textContent;

  stop = () => controller.abort();
  element("listen").textContent = stopLabel;
  element("download").hidden = true;
  choices.forEach((choice) => (choice.disabled = true));
  try {
    await task(controller.signal, cleanUps);
  } catch (error) {
    const wasAsked = error.name === "AbortError";
    tell(wasAsked ? "Stopped." : error.message, !wasAsked);
  }
  cleanUps.forEach((cleanUp) => cleanUp());
  choices.forEach((choice) => (choice.disabled = false));
  element("listen").textContent = startLabel;
  stop = null;
}

function takeFiles(files) {
  const [file] = files;
  if (stop) tell("Stop first, and then drop the file again.", true);
  else if (files.length > 1) tell("Drop one file at a time.", true);
  else if (file) run("Cancel", (signal) => subtitle(file, signal));
}

element("listen").onclick = () => (stop ? stop() : run("Stop captions", listen));
element("model").onchange = listLanguages;
element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  takeFiles(target.files);
  target.value = "";
};
element("key-form").onsubmit = (event) => {
  event.preventDefault();
  listModels().then(
    () => {
      tell("The key is right.");
      element("listen").focus();
    },
    (error) => tell(error.message, true),
  );
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  takeFiles(event.dataTransfer.files);
};

listModels().catch((error) => tell(error.message, true));
