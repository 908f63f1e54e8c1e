// Describes elements as data, and changes the document to match.
//
// Elements that stay are kept, so a live refresh disturbs neither focus, selection nor scrolling. Strings only ever
// become text nodes and attribute values: nothing here parses markup.

/**
 * @typedef {Record<string, unknown>} Props Attributes, `onEVENT` listeners, `style` as an object, and a list's `key`.
 * @typedef {{selector: string, props: Props, children: (Described | string)[]}} Described
 * @typedef {Described | string | number | false | null | undefined | Children} Child
 * @typedef {Child[]} Children
 */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, Described>} */
const described = new WeakMap();

/**
 * Describes an element.
 * @param {string} selector A tag and its classes, such as `td.number`.
 * @param {Props} [props]
 * @param {...Child} children
 * @returns {Described}
 */
export function h(selector, props = {}, ...children) {
  return { selector, props, children: flatten(children) };
}

/**
 * Makes `content` the children of `parent`.
 * @param {Element} parent
 * @param {Child} content
 */
export function render(parent, content) {
  const focused = document.activeElement;
  patchChildren(parent, flatten([content]));
  // A row that is sorted to another place loses focus as it moves.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {string} id An element of index.html. */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * What an input or select holds after this event.
 * @param {Event} event
 */
export function valueOf(event) {
  return /** @type {HTMLInputElement} */ (event.target).value;
}

/**
 * @param {Children} children
 * @returns {(Described | string)[]}
 */
function flatten(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return flatten(child);
    if (typeof child === "number") return [String(child)];
    return child ? [child] : [];
  });
}

/** @param {Described | string | undefined} child */
function identity(child) {
  return typeof child === "object" ? `${child.selector} ${child.props.key ?? ""}` : "";
}

/**
 * @param {Element} parent
 * @param {(Described | string)[]} children
 */
function patchChildren(parent, children) {
  const spare = Map.groupBy([...parent.childNodes], (node) => identity(described.get(node)));
  const nodes = children.map((child) => spare.get(identity(child))?.shift() ?? create(parent, child));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    const child = children[index];
    if (typeof child !== "string") patch(/** @type {HTMLElement} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
  });
}

/**
 * @param {Element} parent
 * @param {Described | string} child
 * @returns {ChildNode}
 */
function create(parent, child) {
  if (typeof child === "string") return document.createTextNode(child);
  const [tag, ...classes] = child.selector.split(".");
  const drawn = tag === "svg" || parent.namespaceURI === SVG;
  const node = drawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (classes.length > 0) node.classList.add(...classes);
  return node;
}

/**
 * @param {HTMLElement} node
 * @param {Described} next
 */
function patch(node, next) {
  const before = described.get(node)?.props ?? {};
  described.set(node, next);
  patchChildren(node, next.children);
  for (const name of Object.keys({ ...before, ...next.props })) {
    const value = next.props[name];
    if (name === "key" || value === before[name]) continue;
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on") || name === "checked") Reflect.set(node, name, value ?? null);
    else if (name === "value") setValue(node, value);
    else if (value === undefined || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
    else node.setAttribute(name, String(value));
  }
}

/**
 * What the user is typing is newer than anything that a refresh brings.
 * @param {HTMLElement} node
 * @param {unknown} value
 */
function setValue(node, value) {
  if (node !== document.activeElement) Reflect.set(node, "value", value ?? "");
}
