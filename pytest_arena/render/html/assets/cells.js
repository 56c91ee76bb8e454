// Reading texts that hold JSON.

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\[\s*\]|\{\s*\}|[^\s"[\]{},:]+|\S/g;

/** The list or the object that a text holds, or else null. */
function structureIn(text) {
  if (typeof text !== "string" || !/^\s*[[{]/.test(text)) return null;
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

const isMessage = (item) =>
  typeof item?.role === "string" && ("content" in item || "tool_calls" in item);

/** The messages that a cell holds, or else null. */
function conversationIn(cell) {
  const list = structureIn(cell);
  return Array.isArray(list) && list.length > 0 && list.every(isMessage) ? list : null;
}

/** The same, each as a role and a text, as `parse_messages` in data/messages.py gives them. */
function messagesIn(cell) {
  const list = conversationIn(cell);
  if (!list) return null;
  const partText = (part) => {
    const said = typeof part?.text === "string" ? part.text : (part ?? "");
    return typeof said === "string" ? said : JSON.stringify(said);
  };
  return list.map(({ role, content, tool_calls: calls }) => ({
    role: role.trim().toLowerCase(),
    content: [...[content].flat(), calls?.length ? calls : ""]
      .map(partText)
      .filter(Boolean)
      .join("\n"),
  }));
}

/** A line for each field. It goes by tokens, since parsing would round numbers and reorder keys. */
function indented(text) {
  if (!structureIn(text)) return text;
  let depth = 0;
  const newLine = (offset) => `\n${"  ".repeat((depth += offset))}`;
  const laidOut = text.match(JSON_TOKEN).map((token) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    if (token === ":") return ": ";
    return token.startsWith('"') ? JSON.stringify(JSON.parse(token)) : token;
  });
  return laidOut.join("");
}
