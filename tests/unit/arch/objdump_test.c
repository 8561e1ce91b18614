/* Compares both decoders with objdump: lengths, branch targets and the registers written. It reads
 * seeded random instructions and this machine's C library, or `objdump_test CPU FILE` any other. */
#include <gnu/lib-names.h>

#include <dlfcn.h>
#include <link.h>
#include <regex.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/aarch64/aarch64.h"
#include "arch/describe.h"
#include "arch/host.h"
#include "arch/x86_64/x86_64.h"
#include "tests/unit/unit.h"

enum {
    RANDOM_INSTRUCTIONS = 100000,
    FAILURES_SHOWN = 40
};

struct listed {
    uintptr_t pc;
    size_t length;
    uint8_t bytes[2 * LONGEST_INSTRUCTION];
    const char *mnemonic;
    const char *operands;
};

struct dialect {
    const struct cpu *cpu;
    const char *objdump;
    const char *machine;
    const char *options;
    const char *not_compared;
    uint32_t (*written)(const struct listed *listed);
    uint32_t implicitly_written; /* which the listing does not show */
    void (*write_random)(FILE *file);
};

/* `words` is a list like " cmp test ", in which a word that ends in * stands for a prefix. */
static bool is_among(const char *mnemonic, const char *words) {
    for (const char *word = words + 1; *word; word = strchr(word, ' ') + 1) {
        size_t length = strcspn(word, " *");
        if (strncmp(word, mnemonic, length) == 0 && (word[length] == '*' || !mnemonic[length]))
            return true;
    }
    return false;
}

static const char *next_operand(const char *operands) {
    const char *comma = strchr(operands, ',');
    return comma ? comma + 1 + (comma[1] == ' ') : "";
}

static uint32_t x86_64_register(const char *operand) {
    static const char *const names[] = {
        " rax eax ax al ah ", " rdx edx dx dl dh ", " rcx ecx cx cl ch ", " rbx ebx bx bl bh ",
        " rsi esi si sil ",   " rdi edi di dil ",   " rbp ebp bp bpl ",   " rsp esp sp spl "};
    char name[8];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(operand, ", \n"), operand);
    for (unsigned i = 0; i < COUNT_OF(names); i++)
        if (is_among(name, names[i]))
            return register_bit(i);
    return name[0] == 'r' ? register_bit(strtol(name + 1, NULL, 10)) : 0;
}

static uint32_t x86_64_written(const struct listed *listed) {
    const char *mnemonic = listed->mnemonic, *second = next_operand(listed->operands);
    uint32_t first = x86_64_register(listed->operands);
    if (is_among(mnemonic, " enter* leave* "))
        return register_bit(X86_RSP) | register_bit(X86_RBP);
    if (is_among(mnemonic, " push* "))
        return register_bit(X86_RSP);
    if (is_among(mnemonic, " pop popw popf* "))
        return first | register_bit(X86_RSP);
    if (is_among(mnemonic, " xchg xadd mulx "))
        return listed->bytes[listed->length - 1] == 0x90 && first == x86_64_register(second)
                   ? 0
                   : first | x86_64_register(second);
    if (is_among(mnemonic, " cmpbexadd cmpbxadd cmpl* cmpn* cmpo* cmppxadd cmpsxadd cmpzxadd "))
        return x86_64_register(second);
    if (is_among(mnemonic, " cmp test bt call jmp mul div idiv nop out* ud0 ud1 wr* ver* lldt ltr "
                           "lmsw ptwrite incssp* umonitor umwait tpause inv* vmwrite movdir64b "
                           "enqcmd* ") ||
        (is_among(mnemonic, " imul ") && !*second))
        return 0;
    return first;
}

static uint32_t aarch64_register(const char *operand) {
    if (strncmp(operand, "sp,", 3) == 0 || strncmp(operand, "sp]", 3) == 0 ||
        strncmp(operand, "wsp", 3) == 0)
        return register_bit(AARCH64_SP);
    bool is_general = (*operand == 'x' || *operand == 'w') && operand[1] != 'z';
    return is_general ? register_bit(strtol(operand + 1, NULL, 10)) : 0;
}

static uint32_t aarch64_written(const struct listed *listed) {
    const char *mnemonic = listed->mnemonic, *address = strrchr(listed->operands, '[');
    uint32_t first = aarch64_register(listed->operands);
    uint32_t second = aarch64_register(next_operand(listed->operands));
    uint32_t base = 0;
    if (address && address[-1] == ' ' && (strstr(address, "]!") || strstr(address, "],")))
        base = aarch64_register(address + 1);
    if (is_among(mnemonic, " bl blr* "))
        return register_bit(AARCH64_LR);
    if (is_among(mnemonic, " svc "))
        return register_bit(0);
    if (is_among(mnemonic, " ldp* ldnp ldxp ldaxp casp* "))
        return first | second | base;
    if (is_among(mnemonic, " ldadd* ldclr* ldeor* ldset* ldsm* ldum* swp* "))
        return second;
    if (is_among(mnemonic, " stx* stlx* "))
        return first;
    if (is_among(mnemonic, " st* cmp cmpp cmn tst ccm* cb* tbz tbnz br bra* ret rmif setf* cterm* "
                           "paci* pacd* aut* xpac* wf* "))
        return base;
    return first | base;
}

static void x86_64_write_random(FILE *file) {
    static const char *const starts[] = {
        "",         "\x66",         "\x40",         "\x4d",         "\x0f",         "\x48\x0f",
        "\x66\x0f", "\xf2\x0f",     "\xf3\x0f",     "\x66\x0f\x38", "\x66\x0f\x3a", "\xf2\x0f\x38",
        "\xc5",     "\xc5\xf9",     "\xc5\xfb",     "\xc4\xe2",     "\xc4\x42",     "\xc4\xe3\x79",
        "\xc4\xe3", "\x62\xf1\x7e", "\x62\xf1\xff", "\x62\xf2\x7d", "\x62\xf3\xfd", "\x62\xf5\x7e"};
    const char *start = starts[random() % COUNT_OF(starts)];
    fputs(start, file);
    if (*start == 0x62)
        fputc(random() % 2 ? 0x08 : 0x48, file);
    for (int i = 0; i < 4; i++)
        fputc((int)random(), file);
    fputs("\x66\x66\x66\x66\x66\x66\x66\x66\x90", file); /* gets objdump back in step */
}

static void aarch64_write_random(FILE *file) {
    for (int i = 0; i < 16; i++)
        fputc((int)random(), file);
}

static const struct dialect x86_64 = {
    .cpu = &cpu_x86_64,
    .objdump = "x86_64-linux-gnu-objdump",
    .machine = "i386:x86-64",
    .options = "intel,intel64",
    /* What objdump rejects or joins, and what only kernels or retired CPUs run. */
    .not_compared = "bad|\\?|\\.byte|\t9b |\t(.. )+9b (.. )*d[89a-f] |rex[.A-Z]* *$|"
                    "\t(.. )*8f (.. )+ *\t[a-z0-9 ]*(v|bextr|lwp|[a-z]lwp|bl|t1|tz)|"
                    "extrq|insertq|xcrypt|xsha|xstore|montmul|[cd]r[0-9]|vmread|encodekey|senduipi",
    .written = x86_64_written,
    .implicitly_written = ~(1u << X86_RSP | 1u << X86_RBP),
    .write_random = x86_64_write_random,
};

static const struct dialect aarch64 = {
    .cpu = &cpu_aarch64,
    .objdump = "aarch64-linux-gnu-objdump",
    .machine = "aarch64",
    .options = "aliases",
    .not_compared = "\\.inst|\\.word|\tcpy[efmp]|\tset[egmp]|64b|\t(add|rd)s[pv]l",
    .written = aarch64_written,
    .write_random = aarch64_write_random,
};

/* A line is "address:<tab>groups of hex digits<tab>mnemonic operands". */
static bool parse_line(char *line, struct listed *listed) {
    *listed = (struct listed){0};
    char *at, *end;
    listed->pc = strtoull(line, &at, 16);
    char *text = strncmp(at, ":\t", 2) == 0 ? strchr(at + 2, '\t') : NULL;
    if (!text)
        return false;
    for (at += 2; *at != '\t'; at = end + strspn(end, " ")) {
        uint64_t group = strtoull(at, &end, 16);
        for (; at < end; at += 2, group >>= 8)
            listed->bytes[listed->length++] = group;
    }
    do
        listed->mnemonic = strtok_r(NULL, " \t\n", &text);
    while (listed->mnemonic &&
           is_among(listed->mnemonic, " lock rep* rex* data16 addr32 cs ds es fs gs ss bnd "
                                      "notrack xacquire xrelease {* "));
    listed->operands = text + strspn(text, " \t");
    return listed->mnemonic;
}

static const char *disagreement(const struct dialect *dialect, const struct listed *listed) {
    struct instruction instruction;
    if (!dialect->cpu->decode(listed->bytes, listed->pc, &instruction))
        return "not decoded";
    if (instruction.length != listed->length)
        return "wrong length";
    char target[20];
    snprintf(target, sizeof target, "%lx", instruction.target);
    if (instruction.target && !strstr(listed->operands, target))
        return "wrong target";
    uint32_t written = instruction.clobbered, expected = dialect->written(listed);
    for (unsigned i = 0; i < instruction.effect_count; i++)
        if (instruction.effects[i].operation != OPERATION_STORE)
            written |= register_bit(instruction.effects[i].data);
    if (expected & ~written)
        return "misses a register";
    bool pushes_pc = is_among(listed->mnemonic, " call ") && instruction.flow == FLOW_NEXT;
    if (written & ~expected & ~dialect->implicitly_written && !pushes_pc)
        return "writes too much";
    return NULL;
}

static FILE *start_objdump(const char *const *arguments, pid_t *child) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    posix_spawn_file_actions_t actions;
    assert_int_equal(posix_spawn_file_actions_init(&actions), 0);
    assert_int_equal(posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO), 0);
    int error = posix_spawnp(child, arguments[0], &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error) {
        print_message("%s: %s\n", arguments[0], strerror(error));
        exit(77);
    }
    return fdopen(ends[0], "r");
}

static void compare(const struct dialect *dialect, const char *path, bool is_raw) {
    const char *arguments[] = {dialect->objdump,
                               is_raw ? "-Dwbbinary" : "-dw",
                               "-m",
                               dialect->machine,
                               "-M",
                               dialect->options,
                               path,
                               NULL};
    regex_t not_compared;
    assert_int_equal(regcomp(&not_compared, dialect->not_compared, REG_EXTENDED | REG_NEWLINE), 0);
    pid_t child;
    FILE *listing = start_objdump(arguments, &child);
    assert_non_null(listing);
    size_t agreed = 0, failures = 0;
    for (char line[4096], copy[4096]; fgets(line, sizeof line, listing);) {
        struct listed listed;
        memcpy(copy, line, strlen(line) + 1);
        if (!parse_line(copy, &listed))
            continue;
        const char *problem = disagreement(dialect, &listed);
        line[strcspn(line, "<\n")] = '\0';
        if (!problem)
            agreed++;
        else if (regexec(&not_compared, line, 0, NULL, 0) != 0 && failures++ < FAILURES_SHOWN)
            print_error("%s: %s\n", problem, line);
    }
    fclose(listing);
    regfree(&not_compared);
    waitpid(child, NULL, 0);
    print_message("%zu instructions agree\n", agreed);
    assert_int_equal(failures, 0);
    assert_true(agreed > 1000);
}

static void random_instructions(void **state) {
    const struct dialect *dialect = *state;
    FILE *file = tmpfile();
    assert_non_null(file);
    srandom(1);
    for (int i = 0; i < RANDOM_INSTRUCTIONS; i++)
        dialect->write_random(file);
    assert_int_equal(fflush(file), 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    compare(dialect, path, true);
    fclose(file);
}

static void c_library(void **state) {
    (void)state;
    struct link_map *library;
    assert_int_equal(dlinfo(dlopen(LIBC_SO, RTLD_LAZY), RTLD_DI_LINKMAP, &library), 0);
    compare(host_cpu() == &cpu_x86_64 ? &x86_64 : &aarch64, library->l_name, false);
}

static void named_file(void **state) {
    char **arguments = *state;
    compare(strcmp(arguments[1], "aarch64") == 0 ? &aarch64 : &x86_64, arguments[2], false);
}

int main(int argc, char **argv) {
    const struct CMUnitTest named[] = {cmocka_unit_test_prestate(named_file, argv)};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_library),
        cmocka_unit_test_prestate(random_instructions, (void *)&x86_64),
        cmocka_unit_test_prestate(random_instructions, (void *)&aarch64),
    };
    return argc == 3 ? cmocka_run_group_tests(named, NULL, NULL)
                     : cmocka_run_group_tests(tests, NULL, NULL);
}
