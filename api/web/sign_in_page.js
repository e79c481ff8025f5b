// Asks for a token.

import { ApiError } from "./lib/api.js";
import { div } from "./lib/dom.js";
import { reload } from "./lib/router.js";
import { checkSession, setToken } from "./lib/session.js";
import { field, form, input } from "./ui/forms.js";
import { pageHead } from "./ui/parts.js";

export function signInPage() {
  const token = input({ type: "password", autofocus: true, autocomplete: "current-password" });

  async function signIn() {
    // Anything but printable ASCII could not be sent in a header, and is no token.
    const text = token.value.trim();
    setToken(/^[!-~]+$/.test(text) ? text : null);
    if ((await checkSession()).access === "none") {
      setToken(null);
      throw new ApiError({ code: "", field: "token", message: "That token is not this daemon's" });
    }
    reload();
  }

  return div("card narrow",
    pageHead("Sign in", "This daemon needs a token."),
    form({ submit: "Sign in", act: signIn },
      field("token", "Token", token, "It is kept in this tab only, until you close it.")));
}
