// Processor time by activity, over lanes of compilations, deoptimizations and collections.

import { activities, add, fileAndLine, moment, run, urlOf } from "#data";
import { duration, el, size } from "#dom";

const MOST_COLUMNS = 160;
/** Narrower columns would show little but the sampling's own rhythm. */
const SHORTEST_COLUMN = 4000;
/** A lane has at most one mark in each of this many places. */
const PLACES = 800;
const SHORTEST_DRAG = 5;

/** @typedef {Span & { kind: string, title: string, href?: string }} Mark */

/** @param {Span} span @param {Sample[]} samples @param {(span: Span) => void} choose */
export function timeline(span, samples, choose) {
    const rows = /** @type {const} */ ([
        ["Processor", "chart", chart(span, samples)],
        ["Compiled", "lane", lane(span, run.compilations.map(compilationMark))],
        ["Deoptimized", "lane", lane(span, run.deopts.map(deoptMark))],
        ["Collected", "lane", lane(span, run.collections.map(collectionMark))],
        ["", "axis", axis(span)],
    ]).slice(run.samples.length > 0 ? 0 : 1);
    const plot = el(
        "div",
        "plot",
        rows.map(([, kind, content]) => el("div", kind, content)),
    );
    allowDragging(plot, span, choose);
    return el(
        "div",
        "timeline",
        el(
            "div",
            "names",
            rows.map(([name, kind]) => el("div", kind, name)),
        ),
        plot,
    );
}

/** @param {Span} span @param {number} at */
const position = ({ from, to }, at) => Math.min(100, Math.max(0, (100 * (at - from)) / (to - from)));

/** @param {Span} span @param {Sample[]} samples */
function chart({ from, to }, samples) {
    const count = Math.max(1, Math.min(MOST_COLUMNS, Math.floor((to - from) / SHORTEST_COLUMN)));
    const width = (to - from) / count;
    /** @type {Map<string, number>[]} */
    const columns = Array.from({ length: count }, () => new Map());
    for (const { at, cpu_micros, activity } of samples) {
        const [start, end] = [Math.max(0, at - cpu_micros - from) / width, (at - from) / width];
        for (let index = Math.floor(start); index < Math.min(end, count); index++) {
            add(columns[index], activity, Math.min(end, index + 1) - Math.max(start, index));
        }
    }
    const tallest = Math.max(...columns.map((column) => [...column.values()].reduce((a, b) => a + b, 0)));
    const parts = (/** @type {Map<string, number>} */ column) =>
        [...activities].map(([activity, title]) => {
            const cores = column.get(activity);
            return cores ? el("i", { className: activity, title, style: `height: ${(100 * cores) / tallest}%` }) : null;
        });
    return columns.map((column) => el("div", "", parts(column)));
}

/** @param {Compilation} compilation @param {number} index @returns {Mark} */
function compilationMark({ start, end, method, id }, index) {
    const { label, is_library } = run.methods[method];
    const title = `${label} #${id}, compiled in ${duration(end - start)}`;
    return {
        from: start,
        to: end,
        kind: `compiling ${is_library ? "library" : ""}`,
        title,
        href: urlOf({ method, line: null }, index),
    };
}

/** @param {Deopt} deopt @param {number} index @returns {Mark} */
function deoptMark({ at, reason, place }, index) {
    const { label, is_library } = run.methods[place.method];
    const title = `${reason} in ${label} ${fileAndLine(place)}`;
    return { from: at, to: at, kind: `deoptimizing ${is_library ? "library" : ""}`, title, href: `#deopts/${index}` };
}

/** @param {Collection} collection @returns {Mark} */
function collectionMark({ end, pause, full, cause, before_bytes, after_bytes }) {
    const title = `${full ? "Full" : "Young"} (${cause}): ${size(before_bytes)} to ${size(after_bytes)} in ${duration(pause)}`;
    return { from: end - pause, to: end, kind: "collecting", title };
}

/** @param {Span} span @param {Mark[]} marks */
function lane(span, marks) {
    const visible = marks.filter((mark) => mark.to >= span.from && mark.from <= span.to);
    const placeOf = (/** @type {Mark} */ mark) =>
        `${Math.round((position(span, mark.from) * PLACES) / 100)} ${mark.kind}`;
    return [...new Map(visible.map((mark) => [placeOf(mark), mark])).values()].map(
        ({ from, to, kind, title, href }) => {
            const style = `left: ${position(span, from)}%; width: ${position(span, to) - position(span, from)}%`;
            return el("a", { className: kind, title, style, draggable: false, ...(href && { href }) });
        },
    );
}

/** @param {Span} span */
function axis(span) {
    const rough = (span.to - span.from) / 8;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    const first = run.start + Math.ceil((span.from - run.start) / step) * step;
    const ticks = Array.from({ length: Math.floor((span.to - first) / step) + 1 }, (_, index) => first + index * step);
    return ticks.map((at) =>
        el("span", { style: `left: ${position(span, at)}%` }, at === run.start ? "0" : moment(at)),
    );
}

/** @param {HTMLElement} plot @param {Span} span @param {(span: Span) => void} choose */
function allowDragging(plot, span, choose) {
    plot.onpointerdown = (down) => {
        const { left, width } = plot.getBoundingClientRect();
        const timeAt = (/** @type {number} */ x) =>
            span.from + Math.min(1, Math.max(0, (x - left) / width)) * (span.to - span.from);
        const dragged = (/** @type {PointerEvent} */ { clientX }) => ({
            from: timeAt(Math.min(down.clientX, clientX)),
            to: timeAt(Math.max(down.clientX, clientX)),
        });
        const band = plot.appendChild(el("div", "band"));
        const drag = new AbortController();
        const move = (/** @type {PointerEvent} */ event) => {
            const { from, to } = dragged(event);
            band.style.cssText = `left: ${position(span, from)}%; right: ${100 - position(span, to)}%`;
        };
        const release = (/** @type {PointerEvent} */ event) => {
            drag.abort();
            band.remove();
            const { from, to } = dragged(event);
            if (Math.abs(event.clientX - down.clientX) >= SHORTEST_DRAG && to - from >= 10) choose({ from, to });
        };
        addEventListener("pointermove", move, { signal: drag.signal });
        addEventListener("pointerup", release, { signal: drag.signal });
    };
}
