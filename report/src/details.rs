//! The parts of events. Every field has a default, so that logs from before it was added still open.

use serde::{Deserialize, Serialize};

use crate::DeoptReason;

macro_rules! parts {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        $item
    )*};
}

parts! {
    /// What was run, and where its sources may be.
    pub struct Launch {
        pub command: String,
        pub options: Vec<String>,
        pub folder: String,
        pub java_home: String,
        pub source_path: Vec<String>,
    }

    /// Why a compilation came out as it did.
    pub struct Decisions {
        pub code_bytes: u32,
        /// Each pass in the order run, with its microseconds.
        pub passes: Vec<(String, u32)>,
        pub inlining: Vec<Inlining>,
        pub guards: Vec<KeptGuard>,
        pub allocations: Vec<KeptAllocation>,
        pub dispatches: Vec<KeptDispatch>,
        pub optimizations: Vec<crate::Optimization>,
    }

    /// A line within one compilation.
    pub struct Place {
        /// 0 for the compiled method, and `n` for the callee of the `n`th entry of `inlining`.
        pub frame: u32,
        pub line: Option<u32>,
    }

    pub struct Inlining {
        /// The call.
        pub at: Place,
        pub bci: u32,
        pub method: String,
        pub descriptor: String,
        pub bytes: u32,
        pub inlined: bool,
        pub reason: String,
    }

    pub struct KeptGuard {
        pub at: Place,
        /// The reason that its failure would be given.
        pub reason: DeoptReason,
        pub in_loop: bool,
    }

    pub struct KeptAllocation {
        pub at: Place,
        pub class: String,
        /// Whether it boxes a value.
        pub is_value: bool,
        pub in_loop: bool,
        pub reason: String,
    }

    /// A call whose target is looked up each time.
    pub struct KeptDispatch {
        pub at: Place,
        pub method: String,
        pub in_loop: bool,
        /// The first few receiver classes seen, with their counts.
        pub receivers: Vec<(String, u32)>,
        pub other_receivers: u32,
    }

    /// What a deoptimization found.
    pub struct Evidence {
        /// The bytecode that the failed check belongs to.
        pub guard: String,
        pub expected: String,
        pub actual: String,
        /// What the interpreter had seen there.
        pub profile: String,
        /// The live variables of the innermost frame, with their values.
        pub variables: Vec<(String, String)>,
        /// The interpreter frames built.
        pub frames: u32,
        /// The class of each object that had been optimized away and was allocated.
        pub objects: Vec<String>,
        /// The time taken to build them.
        pub deopt_micros: u64,
    }

    pub struct Layout {
        pub class: String,
        pub is_value: bool,
        /// Of an instance on the heap, its header included.
        pub size: u32,
        pub fields: Vec<FieldLayout>,
        /// The bytes of each element of an array of the class, if that is flat.
        pub array_stride: Option<u32>,
    }

    pub struct FieldLayout {
        pub name: String,
        #[serde(rename = "type")]
        pub ty: String,
        pub offset: u32,
        pub size: u32,
        pub flat: bool,
        pub null_marker: Option<u32>,
        /// For a field of a value class, how it is kept whole if it is flat, or else why it is not.
        pub reason: Option<String>,
    }

    pub struct MethodName {
        pub method: String,
        pub descriptor: String,
        pub file: Option<String>,
        /// The first and last lines of its code.
        pub lines: Option<(u32, u32)>,
    }

    pub struct Bytecode {
        pub bci: u32,
        pub line: Option<u32>,
        pub text: String,
        /// What the interpreter has seen here.
        #[serde(skip_serializing_if = "String::is_empty")]
        pub profile: String,
    }

    /// Samples, and whatever they are the first to mention. Methods, stacks and threads are each numbered from 0
    /// in the order that the log introduces them.
    pub struct SampleBatch {
        pub methods: Vec<MethodName>,
        pub stacks: Vec<Stack>,
        pub threads: Vec<String>,
        pub samples: Vec<Sample>,
        pub allocations: Vec<AllocationSample>,
    }

    pub struct Sample {
        /// In microseconds since the start.
        pub at: u64,
        /// The processor time that it stands for.
        pub cpu_micros: u32,
        pub thread: u32,
        pub activity: Activity,
        pub stack: Option<u32>,
        /// The compilation and the offset of the instruction, if compiled code was running.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub code: Option<(u32, u32)>,
    }

    pub struct AllocationSample {
        pub class: String,
        pub is_value: bool,
        /// Whether it is the program's own, and `@ValueClass` would be accepted on it.
        pub could_be_value: bool,
        /// Only the innermost frame.
        pub stack: Option<u32>,
        /// An estimate.
        pub bytes: u64,
    }
}

/// The calling stack, the method, its line and its tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stack(pub Option<u32>, pub u32, pub Option<u32>, pub Tier);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Interpreted,
    Compiled,
    Inlined,
    #[serde(other)]
    Native,
}

/// What a thread was doing when it was sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Compiled,
    Interpreted,
    /// Interpreting a method that is in the compiler's queue.
    Waiting,
    Native,
    /// These three include the Java code that they run.
    Loading,
    Linking,
    Initializing,
    Deoptimizing,
    Collecting,
    Compiling,
    /// Any other service of the VM, or an activity of a later version.
    #[default]
    #[serde(other)]
    Runtime,
}

impl Activity {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Compiled => "compiled code",
            Self::Interpreted => "interpreting",
            Self::Waiting => "interpreting, waiting for the compiler",
            Self::Native => "native methods",
            Self::Loading => "loading classes",
            Self::Linking => "linking",
            Self::Initializing => "initializing classes",
            Self::Deoptimizing => "deoptimizing",
            Self::Collecting => "collecting garbage",
            Self::Compiling => "compiling",
            Self::Runtime => "other VM services",
        }
    }
}
