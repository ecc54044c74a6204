// Where the page's token comes from. It is never in a URL.

const STORED = "craps.token";
const ASK_MS = 3000;

/** A browser can forbid storage, as in a frame. */
export function storage(name) {
  try {
    return window[name];
  } catch {
    return undefined;
  }
}

/** Asks the site that framed or opened this page. Only the gateway's allowed origins are heard. */
function askHost(origins) {
  const host = parent === window ? opener : parent;
  if (!host) return null;
  return new Promise((resolve) => {
    const finish = (token) => (removeEventListener("message", heard), resolve(token));
    const heard = ({ source, origin, data }) => {
      if (source === host && origins.includes(origin) && data?.type === "craps:token") finish(data.token);
    };
    addEventListener("message", heard);
    host.postMessage({ type: "craps:need-token" }, "*");
    setTimeout(finish, ASK_MS, null);
  });
}

export function keepToken(token) {
  if (token) storage("sessionStorage")?.setItem(STORED, token);
  else storage("sessionStorage")?.removeItem(STORED);
  return token;
}

/** The `token` option for a Gateway, or null if nobody is signed in. */
export async function tokenSource(config, newGuest) {
  const stored = () => storage("sessionStorage")?.getItem(STORED);
  const find = async (renew) =>
    config.guests
      ? (!renew && stored()) || keepToken(await newGuest())
      : ((await askHost([location.origin, ...config.origins])) ?? stored());
  let token = await find(false);
  return token ? async ({ renew }) => (token = (renew && (await find(true))) || token) : null;
}
