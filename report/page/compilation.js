// One compilation: its machine code, its IR, and the reasons for both.

import { add, contentsOf, cpuOf, fileAndLine, groups, lineOf, link, run, sourceOf } from "#data";
import { brief, count, duration, el, empty, fill, percent, switcher, table } from "#dom";
import { loopsView, optimizationsView } from "#loops";
import { codeRow, heat, listing } from "#source";

const LEFT_OUT = "This was left out to keep the report small.";

/** @param {number} index */
const howToLog = (index) => `-XX:CompileCommand=log,${run.methods[run.compilations[index].method].name}`;

/** @param {number} index @param {Line | null} marked */
export function compilationView(index, marked) {
    const contents = contentsOf(index);
    if (!contents) return empty(LEFT_OUT);
    /** @type {[string, () => Child][]} */
    const views = [
        ["Assembly", () => assemblyView(index, marked)],
        ["IR after each pass", () => irView(index)],
        ["Inlining", () => inliningView(contents)],
        ["Loops", () => loopsView(contents)],
        ["Optimizations", () => optimizationsView(contents)],
        ["Guards, allocations and calls", () => remainsView(contents)],
        ["Compile time", () => passesView(contents)],
    ];
    return switcher(views, contents.assembly.length > 0 ? 0 : 2);
}

/** @param {number} index @param {Line | null} marked */
export function assemblyView(index, marked) {
    const contents = contentsOf(index);
    if (!contents) return empty(LEFT_OUT);
    if (contents.address === null)
        return empty(`The log has no machine code for this. Run with --profile and ${howToLog(index)}`);
    const { address, assembly } = contents;
    const samples = run.samples.filter((sample) => sample.code?.[0] === run.compilations[index].id);
    const whole = cpuOf(samples);
    /** @type {Map<number, number>} */
    const times = new Map();
    for (const { code, cpu_micros } of samples)
        add(times, assembly.findLast(([offset]) => offset <= (code?.[1] ?? 0))?.[0] ?? 0, cpu_micros);
    const hex = (/** @type {number} */ offset) => offset.toString(16).padStart(4, "0");
    const labels = new Map(assembly.map(([offset]) => [`0x${(address + offset).toString(16)}`, hex(offset)]));
    // A guard is a jump to the call that deoptimizes.
    const exits = new Map(
        assembly.filter(([, , note]) => note?.startsWith("deoptimize")).map(([offset, , note]) => [hex(offset), note]),
    );

    /** @type {Line | null} */
    let line = null;
    const rows = assembly.map(([offset, absolute, note, place]) => {
        const text = absolute.replace(/(?<=^j\w+ )(?:short )?(0x\w+)$/, (all, target) => labels.get(target) ?? all);
        line = place ? lineOf(contents, place) : line;
        const heading = place && line && [link(line.method, line.line), "  ", sourceOf(line)?.trim()];
        const comment = note ?? (text.startsWith("j") ? exits.get(text.slice(text.lastIndexOf(" ") + 1)) : null);
        return [
            heading && codeRow(line, marked, el("span", "origin", heading)),
            codeRow(
                line,
                marked,
                heat(times.get(offset), whole),
                el("span", "gutter", hex(offset)),
                text,
                comment && el("span", comment.startsWith("deoptimize") ? "remark danger" : "remark", brief(comment)),
            ),
        ];
    });
    return listing(rows);
}

/** @param {number} index */
export function irView(index) {
    const ir = contentsOf(index)?.ir ?? [];
    if (ir.length === 0) return empty(`The log has no IR for this. Run with --profile and ${howToLog(index)}`);
    const row = (/** @type {string} */ line) => {
        const [node, state] = line.split("    ; ");
        const kind = /Guard\(|Deopt\(/.test(node) ? "danger" : line.startsWith("b") ? "block" : "";
        return codeRow(null, null, el("span", kind, node), state && el("span", "remark", state));
    };
    const body = el("div", "");
    const options = ir.map(([pass, text]) =>
        el("option", "", `after ${pass} (${count(text.split("\n").length - 1, "line")})`),
    );
    const show = () => fill(body, listing(ir[choice.selectedIndex][1].split("\n").map(row)));
    const choice = el("select", { onchange: show, ariaLabel: "Pass" }, options);
    choice.selectedIndex = ir.length - 1;
    show();
    return [el("div", "filters", choice), body];
}

/** @param {Contents} contents */
function inliningView(contents) {
    if (contents.inlining.length === 0) return empty("It makes no call whose target is known.");
    const depths = [0];
    const rows = contents.inlining.map(({ at, bytes, inlined, reason }, index) => {
        depths.push(depths[at.frame] + 1);
        const callee = el(
            "span",
            { style: `padding-left: ${depths[at.frame] * 1.2}em` },
            link(contents.frames[index + 1]),
        );
        const verdict = el("span", inlined ? "good" : "danger", inlined ? "inlined" : "called");
        return [callee, fileAndLine(lineOf(contents, at)), bytes, verdict, reason];
    });
    return table(["Callee", "Called at", " Bytes", "Verdict", "Reason"], rows);
}

/** @param {Contents} contents */
function remainsView(contents) {
    const remains = [
        ...contents.allocations.map((it) => ({
            ...it,
            what: `${it.is_value ? "Box for" : "New"} ${it.class}`,
            why: it.reason,
        })),
        ...contents.dispatches.map((it) => {
            const receivers = it.receivers.map(([name, calls]) => `${name} (${calls})`).join(", ");
            return {
                ...it,
                what: `Dispatch of ${it.method}`,
                why: receivers ? `it has seen ${receivers}` : "its target is not a constant",
            };
        }),
        ...contents.guards.map((it) => ({ ...it, what: "Guard", why: `nothing before it rules out ${it.reason}` })),
    ].sort((a, b) => Number(b.in_loop) - Number(a.in_loop));
    if (remains.length === 0) return empty("No guard, allocation or dispatched call is left.");
    const alike = groups(remains, (it) => JSON.stringify([lineOf(contents, it.at), it.what, it.why, it.in_loop]));
    const rows = [...alike.values()].map((all) => {
        const [{ at, what, why, in_loop }] = all;
        return [link(contents.frames[at.frame], at.line), brief(what), all.length, in_loop && "yes", brief(why)];
    });
    return table(["Where", "What is left", " Count", "In a loop", "Why"], rows);
}

/** @param {Contents} contents */
function passesView({ passes }) {
    const whole = passes.reduce((sum, [, micros]) => sum + micros, 0);
    const bar = (/** @type {number} */ micros) =>
        el("div", "bar", el("i", { className: "compiling", style: `width: ${percent(micros, whole)}` }));
    return table(
        ["Pass", " Time", ""],
        passes.map(([pass, micros]) => [pass, duration(micros), bar(micros)]),
    );
}
