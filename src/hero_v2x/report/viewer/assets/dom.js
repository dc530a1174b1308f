// Building the page. Strings only ever become text nodes, so no name is read as markup.

export const byId = (id) => document.getElementById(id);

/** Children that are false, null or empty are left out. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** A user's name, kept from reordering the text around it. */
export const named = (name) => element("bdi", {}, name);

export const aside = (tag, ...children) => element(tag, { className: "aside" }, ...children);

export const degrees = (radians) => `${((radians * 180) / Math.PI).toFixed(1)}°`;

export const milliseconds = (seconds) => `${Math.round(seconds * 1000)} ms`;

/** A cleared context that draws in CSS pixels, and is sharp on any screen. */
export function contextOf(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  const size = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

/** A table's first row, from each column's name and meaning. */
export const headings = (columns) =>
  element(
    "tr",
    {},
    Object.entries(columns).map(([name, title]) => element("th", { title }, name)),
  );

export const tableRow = (className, cells) =>
  element(
    "tr",
    { className },
    cells.map((cell) => element("td", {}, cell)),
  );
