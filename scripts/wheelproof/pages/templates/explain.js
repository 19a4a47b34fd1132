// Names the cause of a pasted error, by the steps of diagnosis/scan.py. CATALOGUE is in causes.js.
const REACH = 500;
const MAX_DETAILS = 40;

// One character for each byte, without colours, padding or carriage returns.
function normalised(text) {
  const bytes = Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte));
  return bytes
    .join("")
    .replaceAll("\0", "")
    .replaceAll("\r", "\n")
    .replace(/\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B)/g, "")
    .replace(/(?:[ \t]|\xc2\xa0)+/g, " ");
}

function decoded(bytes) {
  return new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
}

// A pattern is tried only near its literal part, so that a huge line cannot stall the page.
function* matchesOf(cause, text, lowerCase) {
  const unless = cause.unless && new RegExp(cause.unless, "i");
  for (const { source, literal } of cause.patterns) {
    const pattern = new RegExp(source, "gi");
    let at = lowerCase.indexOf(literal);
    while (at >= 0) {
      const before = text.slice(Math.max(at - REACH, 0), at).split("\n").pop();
      const length = text.slice(at, at + REACH).indexOf("\n");
      const line = before + text.slice(at, at + (length >= 0 ? length : 2 * REACH));
      if (!unless || !unless.test(line)) yield* line.matchAll(pattern);
      at = lowerCase.indexOf(literal, at + (length >= 0 ? length : REACH));
    }
  }
}

// Returns every cause that the text shows, in the catalogue's order.
function diagnose(pasted) {
  const text = normalised(pasted);
  const lowerCase = text.toLowerCase();
  const findings = [];
  for (const cause of CATALOGUE.causes) {
    let found = null;
    for (const match of matchesOf(cause, text, lowerCase)) {
      found ??= { cause, line: decoded(match.input.slice(Math.max(match.index - 200, 0))), details: {} };
      for (const [name, value] of Object.entries(match.groups ?? {})) {
        if (!value) continue;
        const values = (found.details[name] ??= new Set());
        if (values.size < MAX_DETAILS) values.add(decoded(value));
      }
    }
    if (found) findings.push(found);
  }
  return findings;
}

// Returns the causes whose message holds these few words, by the steps of diagnosis/words.py.
function causesWithWords(typed) {
  const { filler, maxBytes, maxCauses, longWord } = CATALOGUE.words;
  if (new TextEncoder().encode(typed).length > maxBytes) return [];
  const words = (normalised(typed).toLowerCase().match(/[a-z0-9]{2,}/g) ?? []).filter((w) => !filler.includes(w));
  const sought = words.join("");
  if (words.length < 2 && sought.length < longWord) return [];
  const causes = CATALOGUE.causes.filter(({ phrases }) => phrases.some((phrase) => phrase.includes(sought)));
  const named = causes.filter(({ phrases }) => phrases[0] === sought);
  if (named.length) return named;
  if (causes.length > maxCauses) return [];
  const isEnoughForAFault = words.filter((word) => word !== "gpu").length > 1;
  return causes.filter(({ fault }) => isEnoughForAFault || !fault);
}

// ROCm also shuts a queue down when device memory is full, which is no fault.
function isFullMemory({ cause, line }) {
  if (cause.id !== CATALOGUE.queueAborted) return false;
  return diagnose(line).some((other) => other.cause.id === CATALOGUE.outOfMemory);
}

function mayBeNoise({ cause }, findings) {
  if (findings.some((other) => other.cause.symptom && other.cause.layer === "load")) return false;
  return cause.noisy || (cause.symptom && cause.layer === "host");
}

// Returns a finding's advice: that of the first hint that fits, with the details filled in.
function adviceFor({ cause, line, details }) {
  const named = Object.values(details).flatMap((values) => [...values]).join(" ");
  const hint = cause.hints.find(({ when, flags }) => new RegExp(when, flags).test(named));
  const detail = (name) => (details[name] ? [...details[name]].join(", ") : CATALOGUE.details[name]);
  const filled = (template) =>
    template
      .trim()
      .replace(/\s+/g, " ")
      .replace(/\{\{|\}\}|\{(\w+)\}/g, (braces, name) => (name ? detail(name) : braces[0]));
  return {
    id: cause.id,
    isFault: Boolean(cause.fault),
    line: line.trim(),
    explanation: filled(hint?.explanation || cause.explanation),
    fix: filled((hint ?? cause).fix),
    candidates: (hint ?? cause).candidates.map(({ reason, tell, fix }) => ({
      reason: filled(reason),
      tell: filled(tell),
      fix: filled(fix),
    })),
    workarounds: hint ? [] : cause.workarounds,
    source: cause.source,
  };
}

// Returns the advice for a log: the root cause first, and possible noise last.
function explainLog(text) {
  const seen = diagnose(text);
  const findings = seen.length
    ? seen.filter((found) => !isFullMemory(found))
    : causesWithWords(text).map((cause) => ({ cause, line: text, details: {} }));
  return findings
    .map((found) => ({ ...adviceFor(found), mayBeNoise: mayBeNoise(found, findings) }))
    .sort((one, other) => one.mayBeNoise - other.mayBeNoise);
}
