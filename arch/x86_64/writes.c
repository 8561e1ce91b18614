/* Which general registers each x86-64 instruction writes. */
#include "arch/x86_64/encoding.h"

/* What each opcode writes. A capital letter means the same operand, one byte wide.
 *   .  nothing          x  both reg and rm     a  rax            s  rax, rcx, rsi and rdi
 *   r  ModRM's reg      y  rm and rax          c  rcx            q  rax, rcx, rdx and rbx
 *   m  rm               v  vvvv                d  rdx            k  rax, rcx and r11
 *   ?  depends on more  u  both reg and vvvv   p  rax and rdx */
static const char primary_writes[] = "MmRraa..MmRraa.."  /* 00 */
                                     "MmRraa..MmRraa.."  /* 10 */
                                     "MmRraa..MmRraa.."  /* 20 */
                                     "MmRraa.........."  /* 30 */
                                     "................"  /* 40 */
                                     "........mmmmmmmm"  /* 50 */
                                     "...r.....r.rssss"  /* 60 */
                                     "................"  /* 70 */
                                     "??.?..XxMmRrmr.m"  /* 80 */
                                     "?yyyyyyyad.....a"  /* 90 */
                                     "aa..ssss..ssssss"  /* a0 */
                                     "MMMMMMMMmmmmmmmm"  /* b0 */
                                     "Mm....??.....a.."  /* c0 */
                                     "MmMm...a.......?"  /* d0 */
                                     "ccc.aa......aa.."  /* e0 */
                                     "......??......M?"; /* f0 */

static const char writes_0f[] = "??rr.k.........."  /* 00 */
                                "..............?."  /* 10 */
                                "mm..........??.."  /* 20 */
                                ".ppp...q........"  /* 30 */
                                "????????????????"  /* 40 */
                                "r..............."  /* 50 */
                                "................"  /* 60 */
                                "........??....?."  /* 70 */
                                "................"  /* 80 */
                                "????????????????"  /* 90 */
                                "..q.mm.....mmm?r"  /* a0 */
                                "Yyrmrrrrr.?mrrrr"  /* b0 */
                                "Xx.m.r.?mmmmmmmm"  /* c0 */
                                ".......r........"  /* d0 */
                                "................"  /* e0 */
                                "................"; /* f0 */

static char only_if(bool condition, char writes) {
    return condition ? writes : '.';
}

static char primary_depends(const struct encoding *encoding) {
    unsigned group = encoding->group;
    char rm = encoding->opcode & 1 ? 'm' : 'M';
    switch (encoding->opcode) {
    case 0x90: /* nop, or xchg with r8 */
        return only_if(encoding->rm != 0, 'y');
    case 0xc6: /* mov, xabort */
    case 0xc7: /* mov, xbegin */
        return group == 0 ? rm : 'a';
    case 0xdf: /* fnstsw */
        return only_if(group == 4 && !encoding->has_memory, 'a');
    case 0xf6: /* test, not, neg, mul, div */
    case 0xf7:
        return group >= 4 ? 'p' : only_if(group >= 2, rm);
    case 0xff: /* inc, dec */
        return only_if(group < 2, 'm');
    default: /* arithmetic with an immediate, of which the last is cmp */
        return only_if(group != 7, rm);
    }
}

/* The vector instructions that put a number into a general register. */
static char conversion_writes(const struct encoding *encoding) {
    switch (encoding->opcode) {
    case 0x2c:
    case 0x2d:
        return only_if(encoding->selector >= SELECTOR_F3, 'r');
    case 0x6c:
    case 0x6d:
    case 0x78:
    case 0x79:
        return only_if(encoding->selector >= SELECTOR_F3 && encoding->has_vex, 'r');
    case 0x7e:
        return only_if(encoding->selector != SELECTOR_F3, 'm');
    default:
        return '.';
    }
}

static char depends_0f(const struct encoding *encoding) {
    unsigned group = encoding->group;
    /* Under VEX, the rows of cmov and setcc hold mask instructions. */
    if ((encoding->opcode & 0xf0) == 0x40)
        return only_if(!encoding->has_vex, 'r');
    if ((encoding->opcode & 0xf0) == 0x90)
        return encoding->has_vex ? only_if(encoding->opcode == 0x93, 'r') : 'M';
    switch (encoding->opcode) {
    case 0x00: /* sldt, str */
        return only_if(group < 2, 'm');
    case 0x01: /* smsw, xgetbv, rdtscp, rdpkru */
        return group == 4 ? 'm' : 'q';
    case 0x1e: /* rdssp */
        return only_if(encoding->selector == SELECTOR_F3 && group == 1, 'm');
    case 0xae: /* rdfsbase, rdgsbase */
        return only_if(encoding->selector == SELECTOR_F3 && group < 2, 'm');
    case 0xba: /* bts, btr, btc */
        return only_if(group > 4, 'm');
    case 0xc7: /* cmpxchg16b, rdrand, rdseed, rdpid */
        return group == 1 ? 'p' : only_if(group >= 6, 'm');
    default:
        return conversion_writes(encoding);
    }
}

static char writes_0f38(const struct encoding *encoding) {
    switch (encoding->opcode) {
    case 0xf1: /* crc32, or a movbe that stores */
        return encoding->selector == SELECTOR_F2 ? 'r' : 'm';
    case 0xf3: /* blsr, blsmsk, blsi */
        return 'v';
    case 0xf5: /* bzhi, pdep, pext */
        return only_if(encoding->has_vex, 'r');
    case 0xf6: /* mulx, adcx, adox */
        return encoding->has_vex ? 'u' : only_if(encoding->selector != SELECTOR_NONE, 'r');
    default: /* cmpccxadd, movbe, andn, bextr, shifts */
        return only_if(encoding->opcode >= 0xe0 && encoding->opcode <= 0xf7, 'r');
    }
}

static char writes_0f3a(const struct encoding *encoding) {
    if ((encoding->opcode & 0xfc) == 0x14) /* pextr, extractps */
        return 'm';
    if (encoding->opcode == 0x61 || encoding->opcode == 0x63) /* pcmpestri, pcmpistri */
        return 'c';
    return only_if(encoding->opcode == 0xf0, 'r'); /* rorx */
}

static char apx_writes(const struct encoding *encoding) {
    unsigned opcode = encoding->opcode;
    if ((opcode & 0xf0) == 0x40) /* setcc, or a cfcmov in either direction */
        return encoding->selector == SELECTOR_F2 ? 'M' : 'x';
    bool is_double_shift = opcode == 0x24 || opcode == 0x2c || opcode == 0xa5 || opcode == 0xad;
    return is_double_shift || opcode == 0x61 ? 'm' : 'r';
}

/* For imul with an immediate and for setcc, APX gives the bit another meaning. */
static bool writes_new_destination(const struct encoding *encoding) {
    bool is_setcc = (encoding->opcode & 0xf0) == 0x40 && encoding->selector == SELECTOR_F2;
    return encoding->has_new_destination && !is_setcc && (encoding->opcode & 0xfd) != 0x69;
}

static char writes_of(const struct encoding *encoding) {
    if (writes_new_destination(encoding))
        return 'v';
    unsigned opcode = encoding->opcode;
    switch (encoding->map) {
    case MAP_PRIMARY:
        return primary_writes[opcode] == '?' ? primary_depends(encoding) : primary_writes[opcode];
    case MAP_0F:
        return writes_0f[opcode] == '?' ? depends_0f(encoding) : writes_0f[opcode];
    case MAP_0F38:
        return writes_0f38(encoding);
    case MAP_0F3A:
        return writes_0f3a(encoding);
    case MAP_APX:
        return apx_writes(encoding);
    case MAP_HALF_FLOAT:
        return conversion_writes(encoding);
    default:
        return '.';
    }
}

static bool is_one_byte_wide(char writes) {
    return writes >= 'A' && writes <= 'Z';
}

static uint32_t operand_bit(const struct encoding *encoding, char writes, unsigned number) {
    /* Without REX, byte registers 4 to 7 are ah, ch, dh and bh. */
    if (is_one_byte_wide(writes) && !encoding->has_rex)
        number &= 3;
    return register_bit(x86_64_dwarf_number(number));
}

HOT_CODE uint32_t x86_64_registers_written(const struct encoding *encoding) {
    const uint32_t rax = 1u << X86_RAX, rcx = 1u << X86_RCX, rdx = 1u << X86_RDX;
    char writes = writes_of(encoding);
    uint32_t reg = operand_bit(encoding, writes, encoding->reg);
    uint32_t rm = encoding->has_memory ? 0 : operand_bit(encoding, writes, encoding->rm);
    uint32_t vvvv = operand_bit(encoding, writes, encoding->vvvv);
    switch (is_one_byte_wide(writes) ? writes - 'A' + 'a' : writes) {
    case 'r':
        return reg;
    case 'm':
        return rm;
    case 'x':
        return reg | rm;
    case 'y':
        return rm | rax;
    case 'v':
        return vvvv;
    case 'u':
        return reg | vvvv;
    case 'a':
        return rax;
    case 'c':
        return rcx;
    case 'd':
        return rdx;
    case 'p':
        return rax | rdx;
    case 's':
        return rax | rcx | 1u << X86_RSI | 1u << X86_RDI;
    case 'q':
        return rax | rcx | rdx | 1u << X86_RBX;
    case 'k':
        return rax | rcx | 1u << X86_R11;
    default:
        return 0;
    }
}

HOT_CODE bool x86_64_writes_rm(const struct encoding *encoding) {
    char writes = writes_of(encoding);
    return writes == 'm' || writes == 'x' || writes == 'y';
}
