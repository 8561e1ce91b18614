/* libiberty does the demangling, through callbacks, so that it can be abandoned.
 *
 * A mangled C++ function is its name followed by its types, and a name alone is a valid symbol too.
 * So the shortest start of the symbol that demangles is the name without return type or parameters,
 * and the demangled text, where `<`, `(` and spaces mean many things, need not be parsed. */
#include "walker/elf/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty.h would declare its own */
#include <demangle.h>

enum {
    /* The demangler's use of the stack grows with the length. */
    LONGEST_MANGLED_NAME = 1000,
    /* Substitutions let the text double every few bytes. */
    LONGEST_NAME = 4096,
};

struct output {
    struct buffer *name;
    size_t start;
    bool is_rust;
    jmp_buf enough;
};

static void receive_text(const char *text, size_t size, void *context) {
    struct output *output = context;
    buffer_append(output->name, text, size);
    /* An identifier that is not ASCII comes in memory that Rust's demangler has yet to free. */
    for (size_t i = 0; output->is_rust && i < size; i++)
        if (!isascii(text[i]))
            return;
    if (output->name->failed || output->name->size - output->start > LONGEST_NAME) {
        buffer_append_text(output->name, "...");
        longjmp(output->enough, 1);
    }
}

static bool append_if_valid(struct buffer *name, const char *symbol, bool is_rust) {
    struct output output = {.name = name, .start = name->size, .is_rust = is_rust};
    if (setjmp(output.enough) != 0)
        return true;
    if (is_rust ? rust_demangle_callback(symbol, 0, receive_text, &output)
                : cplus_demangle_v3_callback(symbol, DMGL_PARAMS, receive_text, &output))
        return name->size > output.start;
    buffer_truncate(name, output.start);
    return false;
}

/* After an F or a D, a G begins a binder: a count of lifetimes, through which libiberty goes even
 * where it prints none. A compiler's has one digit, and a made-up one takes for ever. Those letters
 * are also found in names, so a copy is tried first, with a g for each, which only a name may hold.
 */
static bool has_huge_binder(const char *symbol) {
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct buffer copy = {0}, unused = {0};
    for (const char *at = symbol; (at = strchr(at + 1, 'G'));) {
        if ((at[-1] != 'F' && at[-1] != 'D') || strspn(at + 1, digits) <= 1)
            continue;
        if (copy.size == 0)
            buffer_append_text(&copy, symbol);
        if (!copy.failed)
            copy.data[at - symbol] = 'g';
    }
    bool has_one = copy.failed ||
                   (copy.size > 0 && (!append_if_valid(&unused, copy.data, true) || unused.failed));
    buffer_free(&copy);
    buffer_free(&unused);
    return has_one;
}

static bool append_rust(struct buffer *name, const char *symbol) {
    return !(strncmp(symbol, "_R", 2) == 0 && has_huge_binder(symbol)) &&
           append_if_valid(name, symbol, true);
}

static void drop_qualifiers(struct buffer *name, size_t start) {
    static const char *const qualifiers[] = {" &&", " &", " restrict", " volatile", " const"};
    for (size_t i = 0; i < COUNT_OF(qualifiers) && !name->failed; i++) {
        size_t size = strlen(qualifiers[i]);
        if (name->size - start > size && strcmp(name->data + name->size - size, qualifiers[i]) == 0)
            buffer_truncate(name, name->size - size);
    }
}

/* A nested name ends in E. Template arguments (I) and ABI tags (B) belong to what they follow. */
static bool may_end_name(const char *symbol, size_t size) {
    return symbol[2] == 'N' ? symbol[size - 1] == 'E' : symbol[size] != 'I' && symbol[size] != 'B';
}

static bool append_cxx(struct buffer *name, const char *symbol, size_t size) {
    char start[LONGEST_MANGLED_NAME + 1];
    size_t old_size = name->size;
    size = smaller(size, LONGEST_MANGLED_NAME);
    memcpy(start, symbol, size);
    for (size_t end = sizeof "_Z"; end <= size; end++) {
        start[end] = '\0';
        if (may_end_name(symbol, end) && append_if_valid(name, start, false)) {
            drop_qualifiers(name, old_size);
            return true;
        }
        start[end] = symbol[end];
    }
    return false;
}

/* Other dots belong to the name, as in Go's `runtime.main`. */
static bool starts_with_suffix(const char *text) {
    static const char *const words[] = {".cold",     ".part",       ".isra", ".constprop",
                                        ".lto_priv", ".localalias", ".llvm", ".__uniq",
                                        ".clone",    ".specialized"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t size = strlen(words[i]);
        if (strncmp(text, words[i], size) == 0 && (text[size] == '\0' || text[size] == '.'))
            return true;
    }
    return text[0] == '.' && isdigit((unsigned char)text[1]);
}

void demangle_append(struct buffer *name, const char *symbol) {
    size_t size = symbol[0] == '@' ? strlen(symbol) : strcspn(symbol, "@");
    /* Rust's older symbols are valid C++ too, and differ by ending in a hash. */
    if (append_rust(name, symbol) ||
        (strncmp(symbol, "_Z", 2) == 0 && append_cxx(name, symbol, size)))
        return;
    size_t end = smaller(1, size);
    while (end < size && !(symbol[end] == '.' && starts_with_suffix(symbol + end)))
        end++;
    buffer_append(name, symbol, end);
}
