// Prints what @asyncapi/parser makes of the file named by DOCUMENT.
import { readFileSync } from "node:fs";
import { Parser } from "@asyncapi/parser";

const { document, diagnostics } = await new Parser().parse(readFileSync(process.env.DOCUMENT, "utf8"));
const errorsAndWarnings = diagnostics.filter(({ severity }) => severity <= 1);
console.log(JSON.stringify({
  problems: errorsAndWarnings.map(({ message, path }) => `${path.join(".")}: ${message}`),
  operations: document?.operations().all().map((operation) => operation.id()),
}));
