// Threads that load and unload libraries, throw, take backtraces and allocate, all at once. Each of
// these holds a lock that a careless signal handler would wait for.
#include <atomic>
#include <cstdlib>
#include <dlfcn.h>
#include <execinfo.h>
#include <jni.h>
#include <string>
#include <thread>
#include <vector>

static std::atomic<long> total;

static void use_plugin(const std::string &path) {
    void *plugin = dlopen(path.c_str(), RTLD_LAZY);
    if (!plugin)
        abort();
    try {
        reinterpret_cast<void (*)(int)>(dlsym(plugin, "throw_from"))(8);
    } catch (int thrown) {
        total += thrown;
    }
    dlclose(plugin);
}

static void load_plugins(const std::vector<std::string> &paths, size_t first) {
    for (size_t i = 0; i < 40; i++)
        use_plugin(paths[(first + i) % paths.size()]);
}

static void allocate_and_unwind() {
    for (size_t i = 0; i < 2000; i++) {
        std::vector<void *> frames(16 + i * 37 % 30000);
        total += backtrace(frames.data(), 16) > 0;
    }
}

extern "C" JNIEXPORT jlong JNICALL Java_Hostile_stormLoader(JNIEnv *jni, jclass,
                                                            jobjectArray plugins) {
    std::vector<std::string> paths;
    for (jsize i = 0; i < jni->GetArrayLength(plugins); i++) {
        auto path = static_cast<jstring>(jni->GetObjectArrayElement(plugins, i));
        const char *text = jni->GetStringUTFChars(path, nullptr);
        paths.emplace_back(text);
        jni->ReleaseStringUTFChars(path, text);
        jni->DeleteLocalRef(path);
    }
    total = 0;
    std::thread loader(load_plugins, paths, paths.size() / 2);
    std::thread allocator(allocate_and_unwind);
    load_plugins(paths, 0);
    loader.join();
    allocator.join();
    return total;
}
