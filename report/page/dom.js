// Builds elements, and formats numbers. Nothing in the page is ever parsed as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string | Partial<Omit<HTMLElementTagNameMap[K], "style">> & { style?: string }} properties A string is the class.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function el(tag, properties, ...children) {
    const element = document.createElement(tag);
    Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
    append(element, children);
    return element;
}

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
    if (Array.isArray(child)) child.forEach((item) => append(parent, item));
    else if (child instanceof Node) parent.append(child);
    else if (child || child === 0) parent.append(String(child));
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
    parent.replaceChildren();
    append(parent, children);
}

/** @param {Child} title @param {Child[]} children */
export const card = (title, ...children) => el("section", "card", title && el("h2", "", title), children);

/** @param {Child[]} children */
export const hint = (...children) => el("span", "hint", children);

/** @param {string} text */
export const empty = (text) => el("p", "empty", text);

/** A heading that starts with a space is of numbers. @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
    const kind = (/** @type {number} */ column) => (headings[column].startsWith(" ") ? "number" : "");
    const head = el(
        "tr",
        "",
        headings.map((heading, column) => el("th", kind(column), heading)),
    );
    const body = rows.map((row) =>
        el(
            "tr",
            "",
            row.map((cell, column) => el("td", kind(column), cell)),
        ),
    );
    return el("table", "", el("thead", "", head), el("tbody", "", body));
}

/** Leaves out the facts with nothing to say. @param {[string, Child][]} entries */
export function facts(entries) {
    const told = entries.filter(([, value]) => value && !(Array.isArray(value) && value.length === 0));
    return el(
        "dl",
        "",
        told.map(([name, value]) => [el("dt", "", name), el("dd", "", value)]),
    );
}

/** Buttons that each show a view, made when it is chosen. @param {[string, () => Child][]} views */
export function switcher(views, chosen = 0) {
    const body = el("div", "");
    const buttons = views.map(([name], index) => el("button", { onclick: () => choose(index) }, name));
    const choose = (/** @type {number} */ index) => {
        buttons.forEach((button, other) => button.classList.toggle("chosen", other === index));
        fill(body, views[index][1]());
        revealMarks(body);
    };
    choose(chosen);
    return el("div", "", el("div", "switcher", buttons), body);
}

/** Scrolls each list to its first marked row, without moving the page. @param {ParentNode} root */
export function revealMarks(root) {
    for (const list of root.querySelectorAll(".scrolls")) {
        const mark = list.querySelector(".marked");
        if (!mark) continue;
        const offset = mark.getBoundingClientRect().top - list.getBoundingClientRect().top;
        if (offset < 0 || offset > list.clientHeight * 0.7) list.scrollTop += offset - list.clientHeight / 3;
    }
}

/** @param {number} micros */
export function duration(micros) {
    if (micros < 1000) return `${Math.round(micros)} µs`;
    return micros < 1e6 ? `${Number((micros / 1e3).toPrecision(3))} ms` : `${Number((micros / 1e6).toFixed(2))} s`;
}

/** @param {number} bytes */
export function size(bytes) {
    const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
    return `${Number((bytes / 1024 ** power).toFixed(1))} ${["bytes", "KB", "MB", "GB"][power]}`;
}

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** Takes the packages off the classes in a sentence, and numbers those of lambdas. @param {string} text */
export const brief = (text) =>
    text
        .replace(/(?<![\w$.])(?:[a-z]\w*\.)+(?=[A-Z])/g, "")
        .replace(/\$\$Lambda\/(0x[0-9a-f]+)/g, (_, number) => ` lambda ${Number(number)}`);
