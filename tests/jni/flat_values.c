/* The native half of FlatValues.java. */
#include <jni.h>

JNIEXPORT void JNICALL Java_FlatValues_rotate(JNIEnv *env, jobject self, jobjectArray array, jint index) {
    jclass holder = (*env)->GetObjectClass(env, self);
    jfieldID nullable = (*env)->GetFieldID(env, holder, "nullable", "LFlatValues$Pair;");
    jfieldID required = (*env)->GetFieldID(env, holder, "required", "LFlatValues$Pair;");
    jobject element = (*env)->GetObjectArrayElement(env, array, index);
    (*env)->SetObjectArrayElement(env, array, index, (*env)->GetObjectField(env, self, required));
    (*env)->SetObjectField(env, self, nullable, element);
    (*env)->SetObjectField(env, self, required, element);
}

JNIEXPORT jboolean JNICALL Java_FlatValues_same(JNIEnv *env, jclass self, jobject left, jobject right) {
    return (*env)->IsSameObject(env, left, right);
}

JNIEXPORT void JNICALL Java_FlatValues_weaken(JNIEnv *env, jclass self, jobject object) {
    (*env)->NewWeakGlobalRef(env, object);
}
