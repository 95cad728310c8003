// The flame graph. A frame is coloured by the share of its time that each tier had.

import { activities, add, run, urlOf } from "#data";
import { duration, el, fill, percent } from "#dom";

const TIERS = ["interpreted", "compiled", "inlined", "native"];
/** These end a stack with a frame of their own. */
const SERVICES = ["collecting", "deoptimizing", "runtime"];
/** Of the graph's width. Zooming shows the rest. */
const NARROWEST = 0.003;
const ROW_HEIGHT = 19;

class Frame {
    /** @type {Map<string | number, Frame>} */
    children = new Map();
    /** @type {Map<string, number>} */
    colours = new Map();
    micros = 0;

    /** @param {Frame | null} parent @param {string | number} subject A method, or a name. */
    constructor(parent, subject) {
        this.parent = parent;
        this.subject = subject;
    }

    /** @param {string | number} subject @param {string} colour @param {number} micros */
    enter(subject, colour, micros) {
        const child = this.children.get(subject) ?? new Frame(this, subject);
        this.children.set(subject, child);
        child.micros += micros;
        add(child.colours, colour, micros);
        return child;
    }

    background() {
        let end = 0;
        const stop = (/** @type {[string, number]} */ [colour, micros]) =>
            `var(--${colour}-tint) 0 ${(end += (100 * micros) / this.micros)}%`;
        const ordered = [...this.colours].sort((a, b) => TIERS.indexOf(a[0]) - TIERS.indexOf(b[0]));
        return `linear-gradient(to right, ${ordered.map(stop).join(", ")})`;
    }
}

export const tierLegend = () =>
    el(
        "span",
        "legend",
        TIERS.map((tier) => [el("i", { className: "swatch", style: `background: var(--${tier}-tint)` }), tier]),
    );

/** @param {Sample[]} samples */
function merge(samples) {
    const top = new Frame(null, "");
    for (const { stack, thread, activity, cpu_micros } of samples) {
        const stacks = [];
        for (let index = stack; index !== null; index = run.stacks[index][0]) {
            if (index === stack || !run.methods[run.stacks[index][1]].is_plumbing) stacks.push(run.stacks[index]);
        }
        let frame = top.enter("all threads", "thread", cpu_micros).enter(run.threads[thread], "thread", cpu_micros);
        for (const [, method, , tier] of stacks.reverse()) frame = frame.enter(method, tier, cpu_micros);
        if (stack === null || SERVICES.includes(activity))
            frame.enter(activities.get(activity) ?? activity, activity, cpu_micros);
    }
    return [...top.children.values()][0];
}

/** @param {Sample[]} samples At least one. */
export function flameGraph(samples) {
    const root = merge(samples);
    const graph = el("div", "");
    const view = el("div", "flame", graph);

    /** @param {Frame} frame @param {number} depth @param {number} left @param {number} width */
    const box = (frame, depth, left, width) => {
        const { subject, micros, colours } = frame;
        const { label, name } = typeof subject === "number" ? run.methods[subject] : { label: subject, name: subject };
        const shares = [...colours]
            .filter(([tier]) => TIERS.includes(tier))
            .map(([tier, part]) => `\n${percent(part, micros)} ${tier}`);
        const properties = {
            title: `${name}\n${duration(micros)}, ${percent(micros, root.micros)} of all${shares.join("")}`,
            style: `top: ${depth * ROW_HEIGHT}px; left: ${100 * left}%; width: ${100 * width}%; background: ${frame.background()}`,
            onclick: (/** @type {MouseEvent} */ event) => {
                if (event.detail > 1 && typeof subject === "number")
                    location.hash = urlOf({ method: subject, line: null });
                else zoom(frame);
            },
        };
        return el("div", properties, width > 0.015 && label);
    };

    const zoom = (/** @type {Frame} */ focus) => {
        const callers = [];
        for (let frame = focus.parent; frame?.parent; frame = frame.parent) callers.unshift(frame);
        const boxes = callers.map((frame, depth) => box(frame, depth, 0, 1));
        let deepest = 0;
        /** @param {Frame} frame @param {number} depth @param {number} left */
        const draw = (frame, depth, left) => {
            if (frame.micros < focus.micros * NARROWEST) return;
            boxes.push(box(frame, depth, left, frame.micros / focus.micros));
            deepest = Math.max(deepest, depth);
            for (const child of [...frame.children.values()].sort((a, b) => b.micros - a.micros)) {
                draw(child, depth + 1, left);
                left += child.micros / focus.micros;
            }
        };
        draw(focus, callers.length, 0);
        graph.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
        fill(graph, boxes);
    };
    zoom(root);
    return view;
}
