/* The native half of Calls.java. */
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_Calls_##name(JNIEnv *env, jclass self, ##__VA_ARGS__)

/* The JDK's own libraries import this from the VM. */
int jio_snprintf(char *text, size_t size, const char *format, ...);

static JavaVM *vm;
static jclass calls;

static jint twice(JNIEnv *env, jclass self, jint value) { return 2 * value; }

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *loading, void *reserved) {
    JNIEnv *env;
    JNINativeMethod method = {"registered", "(I)I", (void *)twice};
    if ((*loading)->GetEnv(loading, (void **)&env, JNI_VERSION_21) != JNI_OK) return JNI_ERR;
    JNI(GetJavaVM, &vm);
    calls = JNI(NewGlobalRef, JNI(FindClass, "Calls"));
    return vm == loading && JNI(RegisterNatives, calls, &method, 1) == 0 ? JNI(GetVersion) : JNI_ERR;
}

static jobject call_with_list(JNIEnv *env, jmethodID method, ...) {
    va_list list;
    va_start(list, method);
    jobject result = JNI(CallStaticObjectMethodV, calls, method, list);
    va_end(list);
    return result;
}

static void collect(JNIEnv *env) {
    jclass system = JNI(FindClass, "java/lang/System");
    JNI(CallStaticVoidMethod, system, JNI(GetStaticMethodID, system, "gc", "()V"));
}

/* More integers and more reals than there are registers, in each of the three forms of call. */
NATIVE(jobjectArray, forward, jint a, jdouble b, jlong c, jfloat d, jint e, jdouble f, jint g, jdouble h, jint i,
       jdouble j, jdouble k, jdouble l, jdouble m, jfloat n, jbyte o, jstring p) {
    jmethodID many = JNI(GetStaticMethodID, self, "many", "(IDJFIDIDIDDDDFBLjava/lang/String;)Ljava/lang/String;");
    jvalue values[] = {{.i = a}, {.d = b}, {.j = c}, {.f = d}, {.i = e}, {.d = f}, {.i = g}, {.d = h},
                       {.i = i}, {.d = j}, {.d = k}, {.d = l}, {.d = m}, {.f = n}, {.b = o}, {.l = p}};
    jobject first = JNI(CallStaticObjectMethod, self, many, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
    jobjectArray results = JNI(NewObjectArray, 3, JNI(GetObjectClass, p), first);
    JNI(SetObjectArrayElement, results, 1, call_with_list(env, many, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p));
    JNI(SetObjectArrayElement, results, 2, JNI(CallStaticObjectMethodA, self, many, values));
    return results;
}

#define COPY_FIELD(Type, name, descriptor)                      \
    field = JNI(GetFieldID, box, name, descriptor);             \
    JNI(Set##Type##Field, copy, field, JNI(Get##Type##Field, original, field))

NATIVE(jobject, newBox) {
    jclass box = JNI(FindClass, "Calls$Box");
    jmethodID constructor = JNI(GetMethodID, box, "<init>", "(ZBCSIJFDLjava/lang/Object;)V");
    jobject original = JNI(NewObject, box, constructor, JNI_TRUE, -2, 0xfffe, -4, -5, (jlong)1 << 50, 7.5, -8.5, self);
    jobject copy = JNI(AllocObject, box);
    jfieldID field;
    COPY_FIELD(Boolean, "z", "Z");
    COPY_FIELD(Byte, "b", "B");
    COPY_FIELD(Char, "c", "C");
    COPY_FIELD(Short, "s", "S");
    COPY_FIELD(Int, "i", "I");
    COPY_FIELD(Long, "j", "J");
    COPY_FIELD(Float, "f", "F");
    COPY_FIELD(Double, "d", "D");
    COPY_FIELD(Object, "l", "Ljava/lang/Object;");
    field = JNI(GetStaticFieldID, box, "total", "D");
    JNI(SetStaticDoubleField, box, field, JNI(GetStaticDoubleField, box, field) + 0.25);
    JNI(SetStaticObjectField, box, JNI(GetStaticFieldID, box, "title", "Ljava/lang/String;"), JNI(NewStringUTF, "set"));
    return copy;
}

NATIVE(jstring, dispatch, jobject object) {
    jclass box = JNI(GetObjectClass, object), base = JNI(GetSuperclass, box);
    jmethodID name = JNI(GetMethodID, base, "name", "()Ljava/lang/String;");
    char text[100];
    jio_snprintf(text, sizeof text, "%d %d %.2f %d %d %d %d %d",
                 JNI(GetStringLength, JNI(CallObjectMethod, object, name)),
                 JNI(GetStringLength, JNI(CallNonvirtualObjectMethod, object, base, name)),
                 JNI(CallFloatMethod, object, JNI(GetMethodID, box, "half", "()F")), JNI(IsAssignableFrom, box, base),
                 JNI(IsAssignableFrom, base, box), JNI(IsInstanceOf, object, base), JNI(IsVirtualThread, object),
                 JNI(IsSameObject, JNI(GetModule, box), JNI(GetModule, self)));
    return JNI(NewStringUTF, text);
}

NATIVE(jbyte, overloaded__I, jint value) { return (jbyte)value; }
NATIVE(jchar, overloaded___3ILjava_lang_String_2, jintArray values) { return (jchar)-JNI(GetArrayLength, values); }
NATIVE(jfloat, r_000e8gle_1sp_000e9ciale, jfloat value) { return -value; }
NATIVE(void, unregister) { JNI(UnregisterNatives, self); }

NATIVE(jstring, strings, jstring text) {
    const char *bytes = JNI(GetStringUTFChars, text, NULL);
    jstring again = JNI(NewStringUTF, bytes);
    char part[16];
    jchar units[16] = {(jchar)strlen(bytes), (jchar)JNI(GetStringUTFLength, text),
                       (jchar)JNI(GetStringUTFLengthAsLong, text)};
    JNI(ReleaseStringUTFChars, text, bytes);
    JNI(GetStringUTFRegion, text, 1, 3, part);
    units[3] = (jchar)strlen(part);
    const jchar *chars = JNI(GetStringChars, text, NULL), *critical = JNI(GetStringCritical, text, NULL);
    units[4] = (jchar)(chars[2] + critical[3]);
    JNI(ReleaseStringCritical, text, critical);
    JNI(ReleaseStringChars, text, chars);
    JNI(GetStringRegion, again, 0, 6, units + 5);
    return JNI(NewString, units, 11);
}

NATIVE(jobjectArray, arrays, jintArray numbers, jdoubleArray reals) {
    jint *elements = JNI(GetIntArrayElements, numbers, NULL);
    elements[0] = 10;
    JNI(ReleaseIntArrayElements, numbers, elements, JNI_COMMIT);
    collect(env);
    elements[1] = 20;
    JNI(ReleaseIntArrayElements, numbers, elements, JNI_ABORT);

    jint *outer = JNI(GetPrimitiveArrayCritical, numbers, NULL);
    jdouble *inner = JNI(GetPrimitiveArrayCritical, reals, NULL);
    outer[3] = (jint)(inner[1] * 100);
    JNI(ReleasePrimitiveArrayCritical, reals, inner, JNI_ABORT);
    JNI(ReleasePrimitiveArrayCritical, numbers, outer, 0);

    jdouble second;
    jshort shorts[] = {-1, 2};
    jarray made[] = {JNI(NewBooleanArray, 1), JNI(NewByteArray, 1),  JNI(NewCharArray, 0),  JNI(NewShortArray, 3),
                     JNI(NewIntArray, 1),     JNI(NewLongArray, 1), JNI(NewFloatArray, 1), JNI(NewDoubleArray, 2)};
    JNI(SetShortArrayRegion, made[3], 1, 2, shorts);
    JNI(GetDoubleArrayRegion, reals, 1, 1, &second);
    JNI(SetDoubleArrayRegion, made[7], 0, 1, &second);
    jobjectArray all = JNI(NewObjectArray, 8, JNI(FindClass, "java/lang/Object"), NULL);
    for (int index = 0; index < 8; index++) JNI(SetObjectArrayElement, all, index, made[index]);
    JNI(SetObjectArrayElement, all, 2, JNI(GetObjectArrayElement, all, 3));
    return all;
}

NATIVE(void, fault, jint which) {
    jint ints[4];
    switch (which) {
    case 0: JNI(ThrowNew, JNI(FindClass, "java/io/IOException"), "from C"); break;
    case 1: JNI(FindClass, "no/Such"); break;
    case 2: JNI(GetMethodID, self, "fail", "()V"); break;
    case 3: JNI(GetFieldID, self, "absent", "I"); break;
    case 4: JNI(GetIntArrayRegion, JNI(NewIntArray, 2), 1, 2, ints); break;
    case 5: JNI(GetObjectArrayElement, JNI(NewObjectArray, 1, self, NULL), 1); break;
    case 6: JNI(AllocObject, JNI(FindClass, "java/lang/Number")); break;
    case 7: JNI(MonitorExit, self); break;
    default:
        JNI(CallStaticVoidMethod, self, JNI(GetStaticMethodID, self, "fail", "()V"));
        jthrowable thrown = JNI(ExceptionCheck) ? JNI(ExceptionOccurred) : NULL;
        JNI(ExceptionClear);
        collect(env);
        if (which == 8) JNI(Throw, thrown);
    }
}

NATIVE(jstring, references, jobject object) {
    jobject global = JNI(NewGlobalRef, object), kept = JNI(NewWeakGlobalRef, object);
    JNI(PushLocalFrame, 4);
    jweak lost = JNI(NewWeakGlobalRef, JNI(NewIntArray, 1));
    jobject survivor = JNI(PopLocalFrame, JNI(NewIntArray, 9));
    collect(env);
    char text[100];
    snprintf(text, sizeof text, "%d %d %d %d %d %d %d %d", JNI(GetObjectRefType, object), JNI(GetObjectRefType, global),
             JNI(GetObjectRefType, kept), JNI(IsSameObject, kept, global), JNI(IsSameObject, lost, NULL),
             JNI(NewLocalRef, lost) == NULL, JNI(GetArrayLength, survivor), JNI(EnsureLocalCapacity, 100));
    JNI(DeleteGlobalRef, global);
    JNI(DeleteWeakGlobalRef, kept);
    JNI(DeleteWeakGlobalRef, lost);
    return JNI(NewStringUTF, text);
}

/* Allocates far more than the heap holds, deleting each reference only after making the next. */
NATIVE(jlong, churn, jint count) {
    jlong total = 0;
    jobject previous = JNI(NewByteArray, 0);
    for (jint index = 0; index < count; index++) {
        jobject next = JNI(NewByteArray, 1000);
        total += JNI(GetArrayLength, previous);
        JNI(DeleteLocalRef, previous);
        previous = next;
    }
    return total;
}

NATIVE(jobject, buffer, jobject source) {
    static char bytes[2];
    const char *address = JNI(GetDirectBufferAddress, source);
    if (address == NULL) return NULL;
    bytes[1] = (char)(address[0] * JNI(GetDirectBufferCapacity, source));
    return JNI(NewDirectByteBuffer, bytes, sizeof bytes);
}

NATIVE(jobjectArray, reflect, jobject method, jobject field) {
    jclass box = JNI(FindClass, "Calls$Box");
    jobject first = JNI(ToReflectedMethod, box, JNI(FromReflectedMethod, method), JNI_FALSE);
    jobjectArray both = JNI(NewObjectArray, 2, JNI(FindClass, "java/lang/Object"), first);
    JNI(SetObjectArrayElement, both, 1, JNI(ToReflectedField, box, JNI(FromReflectedField, field), JNI_TRUE));
    return both;
}

NATIVE(jclass, define, jobject loader, jbyteArray array) {
    jbyte *bytes = JNI(GetByteArrayElements, array, NULL);
    jclass defined = JNI(DefineClass, "Calls$Base", loader, bytes, JNI(GetArrayLength, array));
    JNI(ReleaseByteArrayElements, array, bytes, JNI_ABORT);
    return defined;
}

NATIVE(jboolean, locks, jobject other) {
    jclass thread = JNI(FindClass, "java/lang/Thread");
    jmethodID holds = JNI(GetStaticMethodID, thread, "holdsLock", "(Ljava/lang/Object;)Z");
    JNI(MonitorEnter, other);
    jboolean held = JNI(CallStaticBooleanMethod, thread, holds, other);
    JNI(MonitorExit, other);
    return held && JNI(CallStaticBooleanMethod, thread, holds, self) &&
           !JNI(CallStaticBooleanMethod, thread, holds, other);
}

static void *attach_and_report(void *name) {
    JNIEnv *env;
    JavaVMAttachArgs arguments = {JNI_VERSION_1_8, name, NULL};
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8) != JNI_EDETACHED) return NULL;
    (strcmp(name, "daemon") ? (*vm)->AttachCurrentThread : (*vm)->AttachCurrentThreadAsDaemon)(vm, (void **)&env,
                                                                                               &arguments);
    collect(env);
    JNI(CallStaticVoidMethod, JNI(FindClass, "Calls"), JNI(GetStaticMethodID, calls, "report", "()V"));
    /* Detaching gives up a lock. Otherwise the next thread, or a later use of this one, would find it held. */
    JNI(MonitorEnter, calls);
    (*vm)->DetachCurrentThread(vm);
    return NULL;
}

/* C libraries often give their threads small stacks. */
NATIVE(void, threads) {
    char *names[] = {"plain", "daemon"};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 200 << 10);
    for (int index = 0; index < 2; index++) {
        pthread_t thread;
        pthread_create(&thread, &attributes, attach_and_report, names[index]);
        pthread_join(thread, NULL);
    }
    pthread_attr_destroy(&attributes);
}
