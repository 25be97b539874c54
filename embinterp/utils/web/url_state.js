// The view state in the URL fragment, so that reloading, going back and copying the link restore it.

/** Return the fragment's parameters as an object of strings. */
const readUrlState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Write the defined values of `parameters` to the fragment, in a new history entry unless `replace`. */
function writeUrlState(parameters, replace) {
  if (location.protocol === "about:") return; // a notebook's iframe shares the notebook's history
  const url = new URL(location.href);
  url.hash = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined));
  if (url.href !== location.href) history[replace ? "replaceState" : "pushState"](null, "", url);
}

/** Parse `text` as an index below `count`, or return undefined. */
const parseIndex = (text, count) => (/^\d+$/.test(text) && Number(text) < count ? Number(text) : undefined);
