// The browser's storage, which its settings may forbid. Values then last until the page is left.

/** @param {"localStorage" | "sessionStorage"} area */
function storage(area) {
  /** @type {Map<string, string | null>} */
  const unsaved = new Map();
  return {
    /** @param {string} key */
    get(key) {
      try {
        return unsaved.get(key) ?? window[area].getItem(`evolvd.${key}`);
      } catch {
        return null;
      }
    },
    /** @type {(key: string, value: string | null) => void} */
    set(key, value) {
      try {
        if (value === null) {
          unsaved.delete(key);
          window[area].removeItem(`evolvd.${key}`);
        } else {
          window[area].setItem(`evolvd.${key}`, value);
        }
      } catch {
        unsaved.set(key, value);
      }
    },
  };
}

export const forBrowser = storage("localStorage");
export const forTab = storage("sessionStorage");
