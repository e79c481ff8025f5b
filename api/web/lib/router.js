// Pages are addressed by the fragment, as in #/models/ID?tab=predict.

/** @typedef {"datasets" | "jobs" | "models"} Collection */

/** @type {(collection: Collection, id: string) => string} */
export const pageOf = (collection, id) => `#/${collection}/${encodeURIComponent(id)}`;

/** @param {string} address */
export function go(address) {
  if (location.hash === address) {
    reload();
  } else {
    location.hash = address;
  }
}

/** Builds the page afresh. */
export function reload() {
  window.dispatchEvent(new HashChangeEvent("hashchange"));
}

export function currentAddress() {
  const [place, search] = location.hash.slice("#/".length).split("?");
  const [section, id = ""] = place.split("/");
  return { place, section, id: decoded(id), query: new URLSearchParams(search) };
}

/** @param {string} segment */
function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/**
 * Notes a choice in the address, so that a reload or a link keeps it.
 * @param {string} name
 * @param {string} value
 */
export function remember(name, value) {
  const { place, query } = currentAddress();
  query.set(name, value);
  history.replaceState(null, "", `#/${place}?${query}`);
}
