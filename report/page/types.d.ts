// The JSON that `src/analysis/page.rs` writes. Times are in microseconds. Methods, compilations and stacks are named
// by their indexes in the run.

type Tier = "interpreted" | "compiled" | "inlined" | "native";
type Stack = [caller: number | null, method: number, line: number | null, tier: Tier];

interface Line {
    method: number;
    line: number | null;
}

interface Run {
    launch: { command: string; options: string[] };
    notices: string[];
    start: number;
    end: number;
    allocated_bytes: number | null;
    methods: Method[];
    compilations: Compilation[];
    deopts: Deopt[];
    collections: Collection[];
    layouts: Record<string, Layout>;
    threads: string[];
    stacks: Stack[];
}

interface Extras {
    samples: Sample[];
    findings: { title: string; place: Line | null; detail: string; remedy: string }[];
    files: Record<number, string>[];
    file_of: Record<number, number>;
    activities: [string, string][];
}

interface Method {
    name: string;
    descriptor: string;
    label: string;
    file: string | null;
    lines: [number, number] | null;
    is_library: boolean;
    is_plumbing: boolean;
    bailout: string | null;
    compilations: number[];
}

interface Compilation {
    id: number;
    method: number;
    osr_bci: number | null;
    queued: number | null;
    start: number;
    end: number;
    bytecodes: number;
    code_bytes: number;
    loop_entries: number;
    invalidated: [at: number, reason: string] | null;
    broken_assumption: [expected: string, actual: string] | null;
    successor: number | null;
}

interface Deopt {
    at: number;
    count: number;
    compilation: number | null;
    reason: string;
    bci: number;
    place: Line;
    inlined_into: Line[];
    evidence: {
        guard: string;
        expected: string;
        actual: string;
        profile: string;
        variables: [string, string][];
        frames: number;
        objects: string[];
        deopt_micros: number;
    };
}

interface Collection {
    end: number;
    pause: number;
    full: boolean;
    cause: string;
    before_bytes: number;
    after_bytes: number;
}

interface Layout {
    class: string;
    is_value: boolean;
    size: number;
    array_stride: number | null;
    fields: FieldLayout[];
}

interface FieldLayout {
    name: string;
    type: string;
    offset: number;
    size: number;
    flat: boolean;
    null_marker: number | null;
    reason: string | null;
}

interface Sample {
    at: number;
    cpu_micros: number;
    thread: number;
    activity: string;
    stack: number | null;
    code?: [id: number, offset: number];
}

interface Place {
    frame: number;
    line: number | null;
}

interface MethodDetails {
    listing: {
        calls: number;
        iterations: number;
        null_parameters: number[];
        bytecode: { bci: number; line: number | null; text: string; profile?: string }[];
    } | null;
    compilations: Contents[];
}

interface Contents {
    frames: number[];
    passes: [string, number][];
    loops: Loop[];
    optimizations: { pass: string; action: string; method: string; line: number | null; count: number }[];
    inlining: { at: Place; bytes: number; inlined: boolean; reason: string }[];
    guards: { at: Place; reason: string; in_loop: boolean }[];
    allocations: { at: Place; class: string; is_value: boolean; in_loop: boolean; reason: string }[];
    dispatches: { at: Place; method: string; in_loop: boolean; receivers: [string, number][] }[];
    ir: [pass: string, text: string][];
    address: number | null;
    assembly: [offset: number, text: string, note: string | null, place: Place | null][];
}

interface Loop {
    line: number | null;
    checks_before: number;
    checks: number;
    kept: { check: string | null; method: string; line: number | null; why: string }[];
}

/** What an element may hold. Strings are always text. */
type Child = Node | string | number | null | undefined | false | Child[];

/** A window of time. */
interface Span {
    from: number;
    to: number;
}
