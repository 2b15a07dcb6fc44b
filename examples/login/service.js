// A game's login service: it checks a password, and answers with a connect token for that account's identity and role.
//   echo PASSWORD | node service.js add accounts.json NAME ROLE
//   node service.js serve accounts.json tidelock.key 127.0.0.1:4000 8080
//   curl -X POST -u NAME http://127.0.0.1:8080/login
// A token is a secret, so in production this stands behind HTTPS.
import { execFile } from "node:child_process";
import { randomBytes, scrypt, timingSafeEqual } from "node:crypto";
import { closeSync, existsSync, fsyncSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { promisify } from "node:util";

/** @typedef {{ name: string, role: string, salt: string, hash: string }} Account */

const TIDELOCK = process.env.TIDELOCK ?? "tidelock";
const HASH_BYTES = 32;

/** @type {(password: string, salt: string, size: number) => Promise<Buffer>} */
const hash = promisify(scrypt);

/** @param {string} file @returns {Account[]} */
const readAccounts = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : []);

/** @param {string} file @param {string} name @param {string} role */
async function add(file, name, role) {
  const salt = randomBytes(16).toString("hex");
  const digest = await hash(readFileSync(0, "utf8").trim(), salt, HASH_BYTES);
  const others = readAccounts(file).filter((account) => account.name !== name);
  const accounts = JSON.stringify([...others, { name, role, salt, hash: digest.toString("hex") }]);
  // A full disk must not cost the accounts that there are.
  const copy = openSync(`${file}.new`, "w", 0o600);
  writeFileSync(copy, accounts);
  fsyncSync(copy);
  closeSync(copy);
  renameSync(`${file}.new`, file);
}

/** @param {string} file @param {string} authorization @returns {Promise<Account | undefined>} */
async function authenticate(file, authorization) {
  const [name, ...password] = Buffer.from(authorization.replace(/^Basic /, ""), "base64").toString().split(":");
  const account = readAccounts(file).find((known) => known.name === name);
  // An unknown name takes as long as a wrong password.
  const digest = await hash(password.join(":"), account?.salt ?? "", HASH_BYTES);
  return account && timingSafeEqual(digest, Buffer.from(account.hash, "hex")) ? account : undefined;
}

/** @param {Account} account @param {string} key @param {string} address @returns {Promise<string>} */
async function issueToken(account, key, address) {
  const options = [`--key=${key}`, `--address=${address}`, `--identity=${account.name}`, `--role=${account.role}`];
  return (await promisify(execFile)(TIDELOCK, ["token", ...options, "--expires-in=30"])).stdout.trim();
}

/** @param {string} file @param {string} key @param {string} address @param {string} port */
function serve(file, key, address, port) {
  const server = createServer(async (request, response) => {
    /** @param {number} status @param {string} text */
    const answer = (status, text) =>
      response.writeHead(status, { "Content-Type": "text/plain", "Cache-Control": "no-store" }).end(text);
    if (request.method !== "POST" || request.url !== "/login") return answer(404, "POST to /login");
    try {
      const account = await authenticate(file, request.headers.authorization ?? "");
      return account ? answer(200, await issueToken(account, key, address)) : answer(401, "wrong name or password");
    } catch (error) {
      console.error(error);
      return answer(500, "no token could be issued");
    }
  });
  server.listen(Number(port), "127.0.0.1", () => {
    console.log(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/login`);
  });
}

const [command, ...words] = process.argv.slice(2);
if (command === "add" && words.length === 3) {
  await add(words[0], words[1], words[2]);
} else if (command === "serve" && words.length === 4) {
  serve(words[0], words[1], words[2], words[3]);
} else {
  console.error("usage: service.js add ACCOUNTS NAME ROLE, or service.js serve ACCOUNTS KEY HOST_ADDRESS PORT");
  process.exitCode = 1;
}
