/* Decodes an address in generated code into a site. */
#include "walker/hotspot/frames.h"
#include "walker/hotspot/methods.h"

enum {
    SCOPES_AT_ONCE = 8,
};

struct raw_scope {
    uintptr_t method;
    int32_t bytecode_index;
};

HOT_CODE static enum walk_end add_java_site(struct walk *walk, uint64_t key, enum site_kind kind,
                                            enum frame_kind frame_kind, size_t count,
                                            struct site **site) {
    size_t size = count * sizeof(struct scope);
    void *draft = sites_draft(walk->sites, size);
    if (!draft)
        return WALK_OVERLOADED;
    memcpy(draft, walk->walker->scopes, size);
    *site = walk_add_site(walk, key, kind,
                          (struct definition){DEFINE_JAVA_SITE, frame_kind, (uint16_t)size});
    return *site ? WALK_CONTINUES : WALK_OVERLOADED;
}

static enum walk_end read_scope(struct walk *walk, uintptr_t method, int32_t bytecode_index,
                                struct scope *scope) {
    enum walk_end end = method_intern(walk, method, &scope->method);
    scope->line = end == WALK_CONTINUES && walk->sites->has_lines
                      ? method_line(walk->vm, method, bytecode_index)
                      : 0;
    return end;
}

/* Each method takes two cache misses to look up, so several are fetched together. */
static size_t read_raw_scopes(const struct walk *walk, struct scope_reader *reader,
                              struct raw_scope raw[SCOPES_AT_ONCE]) {
    const method_id *slots[SCOPES_AT_ONCE];
    size_t count = 0;
    for (; count < SCOPES_AT_ONCE &&
           scopes_next(walk->vm, reader, &raw[count].method, &raw[count].bytecode_index);
         count++)
        __builtin_prefetch(slots[count] = sites_first_method_slot(walk->sites, raw[count].method));
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&walk->sites->method[*slots[i]]);
    return count;
}

static enum walk_end read_scopes(struct walk *walk, const struct blob *blob, size_t *count) {
    struct scope *scopes = walk->walker->scopes;
    uintptr_t compiled = peek64(blob->start + walk->vm->code.method);
    struct scope_reader reader;
    scopes_open(walk->vm, blob, walk->at.pc, &reader);
    struct raw_scope raw[SCOPES_AT_ONCE];
    *count = 0;
    while (reader.next != 0) {
        size_t found = read_raw_scopes(walk, &reader, raw);
        if (*count + found > COUNT_OF(walk->walker->scopes))
            return WALK_BAD_METADATA;
        for (size_t i = 0; i < found; i++) {
            enum walk_end end =
                read_scope(walk, raw[i].method, raw[i].bytecode_index, &scopes[(*count)++]);
            if (end != WALK_CONTINUES)
                return end;
        }
    }
    if (*count > 0)
        return WALK_CONTINUES;
    /* Code that nothing describes belongs to the compiled method itself, at no known line. */
    *count = 1;
    scopes[0].line = 0;
    return method_intern(walk, compiled, &scopes[0].method);
}

static uint8_t continuation_flags(const struct hotspot *vm, const struct blob *blob) {
    static const char continuation[] = "jdk/internal/vm/Continuation";
    uintptr_t method = peek64(blob->start + vm->code.method);
    if (blob->kind != BLOB_NATIVE_WRAPPER || vm->thread.virtual_thread_handle == ABSENT)
        return 0;
    if (method_is_named(vm, method, continuation, "enterSpecial"))
        return SITE_ENTERS_CONTINUATION;
    return method_is_named(vm, method, continuation, "doYield") ? SITE_FREEZES_CONTINUATION : 0;
}

static enum walk_end define_compiled(struct walk *walk, uint64_t key, const struct blob *blob,
                                     struct site **site) {
    const struct code_layout *code = &walk->vm->code;
    bool is_deoptimized = blob_is_deopt_handler(walk->vm, blob, walk->at.pc);
    size_t count = 0;
    enum walk_end end = is_deoptimized ? WALK_CONTINUES : read_scopes(walk, blob, &count);
    if (end != WALK_CONTINUES)
        return end;
    end = add_java_site(walk, key, is_deoptimized ? SITE_DEOPTIMIZED : SITE_COMPILED,
                        blob_is_from_c1(walk->vm, blob) ? FRAME_C1 : FRAME_COMPILED, count, site);
    if (end != WALK_CONTINUES)
        return end;
    (*site)->frame_size = blob->frame_size;
    (*site)->original_pc_offset = (int32_t)peek32(blob->start + code->original_pc_offset);
    (*site)->flags = SITE_IN_CODE_HEAP | continuation_flags(walk->vm, blob);
    if (!is_deoptimized && (*site)->flags == SITE_IN_CODE_HEAP && key == walk->at.pc &&
        blob->frame_size >= FRAME_RECORD_SIZE)
        (*site)->flags |= SITE_IS_ORDINARY_CALL;
    uintptr_t compile_id = blob->start + code->compile_id;
    site_set_witness(*site, compile_id, peek32(compile_id));
    return WALK_CONTINUES;
}

static enum site_kind stub_kind(const struct walk *walk, const struct blob *blob) {
    if (walk->at.pc == peek64(walk->vm->interpreter.call_stub_return))
        return SITE_CALL_STUB;
    if (blob->kind == BLOB_CONTINUATION_STUBS)
        return SITE_RETURN_BARRIER;
    return blob->kind == BLOB_UPCALL ? SITE_UPCALL_STUB : SITE_STUB;
}

static enum walk_end define_stub(struct walk *walk, uint64_t key, const struct blob *blob,
                                 struct site **site) {
    struct stub_origin origin = {walk->at.pc, walk->vm->jvm_address};
    size_t size = sizeof origin + strlen(blob->name) + 1;
    char *draft = sites_draft(walk->sites, size);
    if (!draft)
        return WALK_OVERLOADED;
    memcpy(draft, &origin, sizeof origin);
    memcpy(draft + sizeof origin, blob->name, size - sizeof origin);
    enum site_kind kind = stub_kind(walk, blob);
    *site =
        walk_add_site(walk, key, kind, (struct definition){DEFINE_STUB_SITE, 0, (uint16_t)size});
    if (!*site)
        return WALK_OVERLOADED;
    /* Steps through other stubs find their blob anew, and so notice if it has changed. */
    uintptr_t name = blob->start + walk->vm->code.blob_name;
    if (kind != SITE_CALL_STUB)
        site_set_witness(*site, name, peek32(name));
    return WALK_CONTINUES;
}

HOT_CODE enum walk_end generated_site_define(struct walk *walk, uint64_t key, struct site **site) {
    struct blob blob;
    if (!blob_find(walk->vm, walk->at.pc, &blob))
        return WALK_UNKNOWN_CODE;
    return blob_is_method(&blob) ? define_compiled(walk, key, &blob, site)
                                 : define_stub(walk, key, &blob, site);
}

static enum walk_end define_interpreted(struct walk *walk, uint64_t key, uintptr_t method,
                                        int32_t bytecode_index, struct site **site) {
    struct scope *scope = walk->walker->scopes;
    enum walk_end end = read_scope(walk, method, bytecode_index, scope);
    if (end == WALK_CONTINUES)
        end = add_java_site(walk, key, SITE_INTERPRETED, FRAME_INTERPRETED, 1, site);
    if (end != WALK_CONTINUES)
        return end;
    (*site)->method = scope->method;
    (*site)->method_address = (uint32_t)method;
    if (walk->sites->method[scope->method].checked_in == METHOD_IS_PERMANENT)
        (*site)->flags = SITE_METHOD_IS_PERMANENT;
    return WALK_CONTINUES;
}

/* Leaves the walk as it was, unless there is such a site and it is still that method's. */
static struct site *find_interpreted(struct walk *walk, uintptr_t address, uintptr_t method) {
    site_id callee = walk->last_site;
    struct site *site = walk_find_site(walk, address | KEY_INTERPRETED);
    if (LIKELY(site && site->kind == SITE_INTERPRETED &&
               ((site_is_of_permanent_method(site, method) && walk->methods_stay) ||
                method_holds(walk, site->method, method))))
        return site;
    walk->last_site = callee;
    return NULL;
}

/* With lines, a site stands for a bytecode if the frame is at one, and otherwise for the method. */
enum walk_end emit_interpreted(struct walk *walk, uintptr_t method, uintptr_t bytecode_pointer) {
    bool has_lines = walk->sites->has_lines;
    struct site *site = find_interpreted(walk, has_lines ? bytecode_pointer : method, method);
    if (LIKELY(site))
        return walk_emit(walk, site);

    uintptr_t address = method;
    int32_t index = -1;
    if (has_lines) {
        /* JDK 8 swaps the pointer for the index during a collection. */
        if (bytecode_pointer <= UINT16_MAX)
            bytecode_pointer +=
                peek64(method + walk->vm->method.const_method) + walk->vm->method.const_method_size;
        index = method_bytecode_index(walk->vm, method, bytecode_pointer);
        address = index < 0 ? method : bytecode_pointer;
        site = find_interpreted(walk, address, method);
    }
    enum walk_end end =
        site ? WALK_CONTINUES
             : define_interpreted(walk, address | KEY_INTERPRETED, method, index, &site);
    return end == WALK_CONTINUES ? walk_emit(walk, site) : end;
}
