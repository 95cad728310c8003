//! Options of `java` that flatjvm knows and does not act on.
//!
//! They are listed by name, not matched by pattern, so that a misspelling is still an error.

/// Accepted, because a program gives the same results without them. A name that ends in `*` takes a value.
pub const IGNORED: &str = "\
    -server -client -d64 -noverify -verify -verbose:jni -verbose:module --finalization=* -Xcheck:jni -Xdebug -Xfuture \
    -Xmn* -Xnoclassgc -Xrs -Xshare:auto -Xshare:off -Xshare:on -Xverify -Xverify:all -Xverify:none -Xverify:remote";

/// Accepted after `-XX:`, with either sign or a value. The last three lines are from JEP 401's builds.
pub const IGNORED_XX: &str = "\
    ActiveProcessorCount AdaptiveSizePolicyWeight AllowParallelDefineClass AlwaysActAsServerClassMachine \
    AlwaysPreTouch AOTCache AOTMode AutoBoxCacheMax AutoCreateSharedArchive BytecodeVerificationLocal \
    BytecodeVerificationRemote CICompilerCount ClassUnloading CompactStrings \
    CompileThresholdScaling CompressedClassSpaceSize ConcGCThreads CrashOnOutOfMemoryError \
    CreateCoredumpOnCrash DebugNonSafepoints DisableAttachMechanism DisableExplicitGC DisplayVMOutputToStderr \
    DontCompileHugeMethods EliminateLocks EnableDynamicAgentLoading ErrorFile \
    ExplicitGCInvokesConcurrent FlightRecorderOptions FreqInlineSize G1HeapRegionSize G1HeapWastePercent \
    G1MaxNewSizePercent G1MixedGCCountTarget G1MixedGCLiveThresholdPercent G1NewSizePercent G1PeriodicGCInterval \
    G1ReservePercent G1RSetUpdatingPauseTimePercent GCTimeRatio HeapDumpOnOutOfMemoryError HeapDumpPath \
    InitialCodeCacheSize InitialRAMPercentage InitialTenuringThreshold InitiatingHeapOccupancyPercent \
    InlineSmallCode LoopUnrollLimit MaxGCPauseMillis MaxHeapFreeRatio MaxInlineLevel MaxInlineSize \
    MaxJavaStackTraceDepth MaxMetaspaceFreeRatio MaxMetaspaceSize MaxNewSize MaxPermSize MaxRAM MaxTenuringThreshold \
    MetaspaceSize MinHeapFreeRatio MinHeapSize MinMetaspaceFreeRatio MinRAMPercentage NativeMemoryTracking NewRatio \
    NewSize ObjectAlignmentInBytes OmitStackTraceInFastThrow OnError OnOutOfMemoryError OptimizeStringConcat \
    ParallelGCThreads ParallelRefProcEnabled PerfDisableSharedMem PermSize PreserveFramePointer \
    PrintCommandLineFlags PrintFlagsFinal PrintGC PrintGCDetails PrintVMOptions PrintWarnings \
    SegmentedCodeCache SharedArchiveFile ShenandoahGCHeuristics ShenandoahGCMode ShowCodeDetailsInExceptionMessages \
    SoftMaxHeapSize SoftRefLRUPolicyMSPerMB StringTableSize SurvivorRatio TargetSurvivorRatio TieredCompilation \
    TLABSize TrimNativeHeapInterval UnlockDiagnosticVMOptions UnlockExperimentalVMOptions \
    UseAdaptiveSizePolicy UseAVX UseCodeCacheFlushing UseCompactObjectHeaders UseCompressedClassPointers \
    UseCompressedOops UseContainerSupport UseCountedLoopSafepoints UseDynamicNumberOfGCThreads UseEpsilonGC UseG1GC \
    UseGCOverheadLimit UseLargePages UseNUMA UseParallelGC UsePerfData UseSerialGC UseShenandoahGC \
    UseStringDeduplication UseSuperWord UseTLAB UseTransparentHugePages UseZGC ZCollectionInterval ZGenerational \
    ZUncommit ZUncommitDelay \
    FlatArrayElementMaxOops FlatteningBudget InlineTypePassFieldsAsArgs InlineTypeReturnedAsFields PreloadClasses \
    PrintFieldLayout PrintFlatArrayLayout UseArrayFlattening UseFieldFlattening UseNullableAtomicValueFlattening \
    UseNullableNonAtomicValueFlattening UseNullFreeAtomicValueFlattening UseNullFreeNonAtomicValueFlattening \
    ValueTypePassFieldsAsArgs ValueTypeReturnedAsFields";

/// Refused, because the user expects something of them: the feature, and its options.
pub const UNSUPPORTED: [(&str, &str); 6] = [
    ("Agents and debuggers (JVMTI)", "-agentlib:* -agentpath:* -javaagent:* -Xrun*"),
    ("Flight Recorder", "-XX:StartFlightRecording* -XX:+FlightRecorder"),
    ("Extending the boot class path", "-Xbootclasspath*"),
    ("Writing class data archives", "-Xshare:dump -XX:ArchiveClassesAtExit=* -XX:AOTCacheOutput=*"),
    ("Splash screens", "-splash:*"),
    (
        "Inspecting without running",
        "--list-modules -d --describe-module* --validate-modules --dry-run -XshowSettings* -Xinternalversion",
    ),
];

pub fn is_ignored(word: &str) -> bool {
    let xx_name = word
        .strip_prefix("-XX:")
        .and_then(|flag| flag.strip_prefix(['+', '-']).or_else(|| Some(flag.split_once('=')?.0)));
    is_among(word, IGNORED) || xx_name.is_some_and(|name| is_among(name, IGNORED_XX))
}

pub fn unsupported_feature(word: &str) -> Option<&'static str> {
    UNSUPPORTED.iter().find(|(_, names)| is_among(word, names)).map(|(feature, _)| *feature)
}

fn is_among(word: &str, names: &str) -> bool {
    names.split(' ').any(|name| name.strip_suffix('*').map_or(word == name, |prefix| word.starts_with(prefix)))
}
