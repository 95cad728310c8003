// One method: its source beside its bytecode, and each of its compilations.

import { compilationView } from "#compilation";
import { add, countOf, cpuOf, detailsOf, groups, moment, ownSamples, run, urlOf } from "#data";
import { brief, card, count, duration, el, empty, hint, percent, size, table } from "#dom";
import { codeRow, heat, listing, sourceListing } from "#source";

/** @param {Line} marked @param {number | null} chosen A compilation. */
export function methodView(marked, chosen) {
    const { method } = marked;
    const { label, name, descriptor, bailout, compilations } = run.methods[method];
    const samples = ownSamples(run.samples).get(method) ?? [];
    const code = detailsOf(method)?.listing;
    const counts = code && [
        `the interpreter made ${count(code.calls, "call")}`,
        code.iterations > 0 && ` and about ${count(code.iterations, "iteration")}`,
        code.null_parameters.length > 0 && `; null seen in parameter ${code.null_parameters.join(", ")}`,
    ];
    const share = samples.length > 0 && `${percent(cpuOf(samples), cpuOf(run.samples))} of the time is in this method`;
    const shown = chosen !== null && compilations.includes(chosen) ? chosen : compilations.at(-1);
    return [
        el("h2", "title", label, hint(name + descriptor)),
        bailout && el("p", "notice", `The compiler gave up on this method: ${bailout}.`),
        el(
            "div",
            "columns",
            card(["Source", hint(share)], sourceView(marked, samples)),
            card(
                ["Bytecode", hint(counts)],
                code ? bytecodeView(marked, code) : empty("No bytecode was logged for this method."),
            ),
        ),
        card(
            "Compilations",
            shown === undefined
                ? inlinedInto(method, samples)
                : [history(marked, shown), compilationView(shown, marked)],
        ),
    ];
}

/** @param {Line} marked @param {Sample[]} samples */
function sourceView(marked, samples) {
    const deopts = [...run.deopts.entries()].filter(([, deopt]) => deopt.place.method === marked.method);
    const deoptsAt = groups(deopts, ([, deopt]) => deopt.place.line);
    /** @type {Map<number | null, number>} */
    const times = new Map();
    for (const { stack, cpu_micros } of samples) add(times, run.stacks[stack ?? 0][2], cpu_micros);
    const known = [...deoptsAt.keys(), marked.line].filter((line) => line !== null);
    const [first, last] = run.methods[marked.method].lines ?? [Math.min(...known), Math.max(...known)];
    const whole = cpuOf(samples);
    return sourceListing(marked, [first - 2, last + 1], (line) => {
        const reasons = [...groups(deoptsAt.get(line) ?? [], ([, deopt]) => deopt.reason)];
        const badges = reasons.map(([reason, all]) =>
            el(
                "a",
                { className: "badge", href: `#deopts/${all[0][0]}` },
                `${reason} ×${countOf(all.map(([index]) => index))}`,
            ),
        );
        return [heat(times.get(line), whole), badges];
    });
}

/** @param {Line} marked @param {NonNullable<MethodDetails["listing"]>} code */
function bytecodeView(marked, { bytecode }) {
    if (bytecode.length === 0) return empty("It is native.");
    const rows = bytecode.map(({ bci, line, text, profile }) =>
        codeRow(
            { method: marked.method, line },
            marked,
            el("span", "gutter", bci),
            text,
            profile && el("span", "remark", brief(profile)),
        ),
    );
    return listing(rows);
}

/** @param {Line} marked @param {number} shown */
function history(marked, shown) {
    const rows = run.methods[marked.method].compilations.map((index) => {
        const { id, osr_bci, queued, start, end, code_bytes, invalidated, broken_assumption, loop_entries } =
            run.compilations[index];
        const deopt = run.deopts.findIndex((deopt) => deopt.compilation === index);
        const fate =
            invalidated && `discarded at ${moment(invalidated[0])}: ${broken_assumption?.[1] ?? invalidated[1]}`;
        return [
            index === shown ? el("b", "", `#${id} (shown)`) : el("a", { href: urlOf(marked, index) }, `#${id}`),
            osr_bci === null ? "the method" : `the loop at bytecode ${osr_bci}, entered ${count(loop_entries, "time")}`,
            moment(end),
            queued !== null && duration(Math.max(0, start - queued)),
            duration(end - start),
            size(code_bytes),
            fate
                ? el("a", { className: "danger", ...(deopt >= 0 && { href: `#deopts/${deopt}` }) }, fate)
                : el("span", "good", "in use"),
        ];
    });
    return table(["Id", "Of", " Ready at", " Queued for", " Compiled in", " Code", "Fate"], rows);
}

/** @param {number} method @param {Sample[]} samples */
function inlinedInto(method, samples) {
    const ids = new Set(samples.map((sample) => sample.code?.[0]));
    const hosts = [...run.compilations.entries()].filter(([, { id }]) => ids.has(id));
    const links = hosts.map(([index, host]) => [
        " ",
        el(
            "a",
            { href: urlOf({ method: host.method, line: null }, index) },
            `${run.methods[host.method].label} #${host.id}`,
        ),
    ]);
    return el(
        "p",
        "empty",
        `${run.methods[method].label} was never compiled by itself.`,
        links.length > 0 && [" It ran inlined in", links],
    );
}
