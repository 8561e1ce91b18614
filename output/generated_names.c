#include "output/generated_names.h"

#include <string.h>

/* The name is rewritten as it is read: what is kept lies before what is still to be read. */
struct rewrite {
    const char *kept;
    size_t kept_size;
    const char *rest;
    size_t rest_size;
};

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_hex(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}

static bool is_alphanumeric(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static char ahead(const struct rewrite *name, size_t offset) {
    return offset < name->rest_size ? name->rest[offset] : '\0';
}

static size_t run_end(const struct rewrite *name, size_t offset, bool (*belongs)(char)) {
    while (belongs(ahead(name, offset)))
        offset++;
    return offset;
}

static bool follows(const struct rewrite *name, const char *text) {
    size_t size = strlen(text);
    return name->kept_size >= size && name->kept[name->kept_size - 1] == text[size - 1] &&
           memcmp(name->kept + name->kept_size - size, text, size) == 0;
}

static bool follows_any(const struct rewrite *name, const char *const *texts) {
    for (; *texts; texts++)
        if (follows(name, *texts))
            return true;
    return false;
}

static bool ends_word(const struct rewrite *name, size_t offset) {
    return !is_alphanumeric(ahead(name, offset));
}

static bool starts_method(const struct rewrite *name, size_t offset) {
    char next = ahead(name, offset + 1);
    return (ahead(name, offset) == '.' && next && !is_digit(next)) ||
           (ahead(name, offset) == ':' && next == ':');
}

/* Each of the following returns how many bytes to drop from the start of the rest. */

/* $Proxy12, jdk/proxy2, GeneratedMethodAccessor7 */
static size_t counter(const struct rewrite *name) {
    static const char *const classes[] = {"$Proxy", "GeneratedMethodAccessor",
                                          "GeneratedConstructorAccessor",
                                          "GeneratedSerializationConstructorAccessor", NULL};
    static const char *const packages[] = {"jdk/proxy", "jdk.proxy", "jdk/MHProxy", "jdk.MHProxy",
                                           NULL};
    if (!follows_any(name, classes) && !follows_any(name, packages))
        return 0;
    /* Outer$Proxy2 is someone's nested class. */
    size_t before = name->kept_size - strlen("$Proxy");
    if (follows(name, "$Proxy") && before > 0 && !strchr("/. ", name->kept[before - 1]))
        return 0;
    size_t end = run_end(name, 0, is_digit);
    return ends_word(name, end) ? end : 0;
}

/* Foo$$Lambda$12, and the random parts that the common proxy libraries add. */
static size_t dollar_suffix(const struct rewrite *name) {
    static const char *const hashed[] = {"ByCGLIB", "BySpringCGLIB", "ByGuice", NULL};
    static const char *const random[] = {"$ByteBuddy", "$HibernateProxy", "$MockitoMock",
                                         "$auxiliary", NULL};
    size_t end = 0;
    if (is_digit(ahead(name, 1)) && follows(name, "$$Lambda"))
        end = run_end(name, 1, is_digit);
    else if (ahead(name, 1) == '$' && is_hex(ahead(name, 2)) && follows_any(name, hashed))
        end = run_end(name, 2, is_hex);
    else if (follows_any(name, random) && run_end(name, 1, is_alphanumeric) > 8)
        end = run_end(name, 1, is_alphanumeric);
    return ends_word(name, end) ? end : 0;
}

static bool follows_jdk_hidden_class(const struct rewrite *name) {
    static const char *const classes[] = {
        "$$Lambda",      "LambdaForm$MH",   "LambdaForm$DMH", "LambdaForm$BMH", "LambdaForm$NFI",
        "LambdaForm$VH", "InjectedInvoker", "$$StringConcat", "$$TypeSwitch",   NULL};
    return follows_any(name, classes);
}

/* Foo+0x00007f3c2c000a00, Foo/0x…, Foo.0x…; an offset in a library has at most 8 digits. */
static size_t address(const struct rewrite *name) {
    if (ahead(name, 1) != '0' || ahead(name, 2) != 'x')
        return 0;
    size_t end = run_end(name, 3, is_hex);
    bool is_class = end - 3 > 8 || starts_method(name, end) || follows_jdk_hidden_class(name);
    return end > 3 && is_class && ends_word(name, end) ? end : 0;
}

/* Before JDK 15: Foo/1831932724, an identity hash; on OpenJ9 an address without its 0x. */
static size_t identity(const struct rewrite *name) {
    if (!is_digit(ahead(name, 1)))
        return 0;
    size_t end = run_end(name, 1, is_hex);
    if (ends_word(name, end) && follows_jdk_hidden_class(name))
        return end;
    /* Other classes need more proof, as native names hold numbers too: inflate.llvm.1234567.cold */
    end = run_end(name, 1, is_digit);
    bool is_last = end == name->rest_size && ahead(name, 0) == '/';
    bool is_native = name->kept[0] == '/' || follows(name, ".llvm") || follows(name, ".so");
    return end - 1 >= 6 && end - 1 <= 10 && !is_native && (is_last || starts_method(name, end))
               ? end
               : 0;
}

static size_t generated_part(const struct rewrite *name) {
    char first = name->rest[0];
    if (is_digit(first))
        return counter(name);
    if (first == '$')
        return dollar_suffix(name);
    if (first != '+' && first != '/' && first != '.')
        return 0;
    size_t size = address(name);
    return size || first == '+' ? size : identity(name);
}

size_t generated_name_normalize(char *name, size_t size) {
    /* Threads and labels are the user's own text. */
    if (size == 0 || name[0] == '[')
        return size;
    size_t kept = 1;
    for (size_t at = 1; at < size;) {
        size_t dropped = generated_part(&(struct rewrite){name, kept, name + at, size - at});
        if (dropped)
            at += dropped;
        else
            name[kept++] = name[at++];
    }
    return kept;
}
