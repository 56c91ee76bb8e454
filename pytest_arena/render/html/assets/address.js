// The address holds what is on view, as in `#trial-7&result=wrong&search=oslo`, for a reload or
// a link. Opening a trial adds one step to the browser's history, so that Back closes it.

class Address {
  #view;
  #isGoingBack = false;

  /** `onChange` hears of what the user changes: by Back, Forward, or typing an address. */
  constructor(onChange) {
    addEventListener("popstate", () => {
      if (!this.#isGoingBack) return onChange();
      this.#isGoingBack = false;
      this.write(this.#view); // which may have changed on the way back
    });
  }

  /** `trial` is what follows `trial-`, if anything does. `choices` are the rest. */
  read() {
    const choices = new URLSearchParams(location.hash.slice(1));
    const named = [...choices.keys()].find((key) => key.startsWith("trial-"));
    return { trial: named?.slice("trial-".length), choices };
  }

  write(view) {
    this.#view = view;
    if (this.#isGoingBack) return;
    const { trial, choices } = view;
    const fragment = [trial && `trial-${trial}`, String(choices)].filter(Boolean).join("&");
    const address = location.href.split("#")[0] + (fragment && `#${fragment}`);
    if (trial && !this.read().trial) history.pushState({ isOurs: true }, "", address);
    else if (trial || !history.state?.isOurs) history.replaceState(history.state, "", address);
    else {
      this.#isGoingBack = true;
      history.back();
    }
  }
}
