// The ways to show a message's body.

const MAX_INDENT = 32;
const HEX_ROW = 16;

/** @param {{payload: string, payload_encoding: string}} message */
export function bodyBytes({ payload, payload_encoding }) {
  if (payload_encoding !== "base64") return new TextEncoder().encode(payload);
  return Uint8Array.from(atob(payload), (character) => character.charCodeAt(0));
}

/**
 * Indents JSON, and leaves each value as it was written: parsing would round long numbers and drop repeated names.
 * @param {string} text
 * @returns {string | undefined} Nothing if the text is not JSON.
 */
export function indentJson(text) {
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + newline();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return newline() + token;
    }
    if (token === ",") return token + newline();
    if (token === ":") return ": ";
    return token.startsWith('"') ? token : token.replace(/\s/g, "");
  });
}

/**
 * Offsets, bytes and printable characters, as `hexdump -C` has them.
 * @param {Uint8Array} bytes
 */
export function hexDump(bytes) {
  return Array.from({ length: Math.ceil(bytes.length / HEX_ROW) }, (_, index) => {
    const row = [...bytes.subarray(index * HEX_ROW, (index + 1) * HEX_ROW)];
    const offset = (index * HEX_ROW).toString(16).padStart(8, "0");
    const digits = row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const text = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : ".")).join("");
    return `${offset}  ${digits.padEnd(HEX_ROW * 3)} ${text}`;
  }).join("\n");
}
