#include "walker/elf/files.h"

#include "support/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    CHECKSUM_PIECE = 64 * 1024,
    LARGEST_CHECKSUMMED_FILE = 1 << 30
};

static struct file_identity identity_of(const struct stat *status) {
    uint64_t modified = (uint64_t)status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
    return (struct file_identity){status->st_dev, status->st_ino, status->st_size,
                                  (int64_t)modified};
}

struct file_identity file_identify(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? identity_of(&status)
                                                               : (struct file_identity){0};
}

bool same_file(const struct file_identity *a, const struct file_identity *b) {
    return a->device == b->device && a->inode == b->inode && a->size == b->size &&
           a->modified == b->modified;
}

/* Opening anything but a regular file could block, or have effects. */
bool file_open(struct file *file, const char *path) {
    struct stat status;
    errno = 0;
    if (path[0] != '/' || file_identify(path).size == 0)
        return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return false;
    file->path = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? strdup(path) : NULL;
    if (!file->path) {
        close(descriptor);
        errno = ENOMEM;
        return false;
    }
    file->identity = identity_of(&status);
    file->reader = reader_of_descriptor(descriptor, file->identity.size);
    return true;
}

void file_close(struct file *file) {
    close(file->reader.descriptor);
    free(file->path);
}

static bool open_if_same_contents(struct file *file, const char *path,
                                  const struct library *library) {
    struct layout layout;
    if (!file_open(file, path))
        return false;
    bool is_identified = library->object.layout.build_id.size > 0 || library->identity.size == 0 ||
                         same_file(&file->identity, &library->identity);
    if (is_identified && layout_of_file(&layout, &file->reader) &&
        layout.fingerprint == library->object.layout.fingerprint)
        return true;
    file_close(file);
    return false;
}

bool is_shortage(int error) {
    return error == EMFILE || error == ENFILE || error == ENOMEM;
}

/* With enough privilege, the kernel hands out even a deleted file through its mapping. */
bool file_open_library(struct file *file, const struct library *library) {
    if (open_if_same_contents(file, library->path, library))
        return true;
    if (is_shortage(errno) || library->path[0] != '/')
        return false;
    char path[64];
    size_t page = (size_t)getpagesize();
    struct extent first = library->object.layout.segments[0].extent;
    uintptr_t start = library->object.bias + first.start;
    snprintf(path, sizeof path, "/proc/self/map_files/%" PRIxPTR "-%" PRIx64, start & ~(page - 1),
             align_up(start + first.size, page));
    return open_if_same_contents(file, path, library);
}

static bool has_checksum(const struct reader *file, uint32_t expected) {
    Bytef *bytes = file->size <= LARGEST_CHECKSUMMED_FILE ? malloc(CHECKSUM_PIECE) : NULL;
    uLong checksum = 0;
    bool is_read = bytes != NULL;
    for (uint64_t done = 0; is_read && done < file->size; done += CHECKSUM_PIECE) {
        size_t piece = smaller(file->size - done, CHECKSUM_PIECE);
        is_read = reader_read(file, done, bytes, piece);
        checksum = is_read ? crc32(checksum, bytes, (uInt)piece) : 0;
    }
    free(bytes);
    return is_read && checksum == expected;
}

struct debug_search {
    struct file *file;
    struct symbol_table *table;
    const struct build_id *build_id;
    const struct sections *own;
    int shortage;
};

static bool belongs(const struct debug_search *search, const struct sections *sections) {
    const struct build_id *id = search->build_id;
    if (id->size > 0 && sections->build_id.size > 0)
        return sections->build_id.size == id->size &&
               memcmp(sections->build_id.bytes, id->bytes, id->size) == 0;
    return search->own->debug_link[0] &&
           has_checksum(&search->file->reader, search->own->debug_link_checksum);
}

/* The path is the three parts and the name, joined. */
static bool try_debug_file(struct debug_search *search, const char *root, const char *folder,
                           const char *subfolder, const char *name) {
    struct buffer path = {0};
    struct sections sections;
    buffer_printf(&path, "%s%s%s/%s", root, folder, subfolder, name);
    errno = ENOMEM;
    bool is_open = !path.failed && file_open(search->file, path.data);
    bool is_found = is_open && sections_read(&sections, &search->file->reader) &&
                    sections.all_symbols.symbols.size > 0 && belongs(search, &sections);
    if (is_shortage(errno))
        search->shortage = errno;
    if (is_found)
        *search->table = sections.all_symbols;
    else if (is_open)
        file_close(search->file);
    buffer_free(&path);
    return is_found;
}

static bool try_build_id(struct debug_search *search, const struct debug_folders *folders) {
    const struct build_id *id = search->build_id;
    char hex[2 * LONGEST_BUILD_ID + 1] = "";
    for (size_t i = 0; i < id->size; i++)
        snprintf(hex + 2 * i, sizeof "ff", "%02x", id->bytes[i]);
    char name[sizeof hex + sizeof "/.debug"];
    snprintf(name, sizeof name, "%.2s/%s.debug", hex, hex + 2);
    return id->size > 0 && (try_debug_file(search, folders->system, "/.build-id", "", name) ||
                            (folders->debuginfod[0] &&
                             try_debug_file(search, folders->debuginfod, "/", hex, "debuginfo")));
}

/* Without a link, the name is the one that a JDK's build gives: libjvm.debuginfo. */
static bool try_name(struct debug_search *search, const char *root, const char *library_path) {
    char *folder = realpath(library_path, NULL);
    if (!folder && errno != ENOMEM)
        folder = strdup(library_path);
    if (!folder) {
        search->shortage = ENOMEM;
        return false;
    }
    char jdk_name[NAME_MAX + sizeof ".debuginfo"];
    const char *file_name = path_file_name(folder);
    snprintf(jdk_name, sizeof jdk_name, "%.*s.debuginfo", (int)strcspn(file_name, "."), file_name);
    const char *name = search->own->debug_link[0] ? search->own->debug_link : jdk_name;
    folder[file_name - folder - 1] = '\0';
    bool is_found = try_debug_file(search, "", folder, "", name) ||
                    try_debug_file(search, "", folder, "/.debug", name) ||
                    try_debug_file(search, root, folder, "", name);
    free(folder);
    return is_found;
}

static bool path_from(const char *variable, const char *below, char path[PATH_MAX]) {
    const char *base = secure_getenv(variable);
    return base && base[0] == '/' && snprintf(path, PATH_MAX, "%s%s", base, below) < PATH_MAX;
}

void debug_folders_find(struct debug_folders *folders) {
    char *cache = folders->debuginfod;
    folders->system = "/usr/lib/debug";
    if (!path_from("DEBUGINFOD_CACHE_PATH", "", cache) &&
        !(path_from("HOME", "/.debuginfod_client_cache", cache) && access(cache, F_OK) == 0) &&
        !path_from("XDG_CACHE_HOME", "/debuginfod_client", cache) &&
        !path_from("HOME", "/.cache/debuginfod_client", cache))
        cache[0] = '\0';
}

bool file_open_debug(struct file *file, struct symbol_table *table, const struct library *library,
                     const struct sections *own, const struct debug_folders *folders) {
    struct debug_search search = {file, table, &library->object.layout.build_id, own, 0};
    bool is_found = try_build_id(&search, folders) ||
                    (library->path[0] == '/' && try_name(&search, folders->system, library->path));
    errno = search.shortage;
    return is_found;
}
