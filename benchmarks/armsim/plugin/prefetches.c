// Software prefetches. QEMU makes no access for a PRFM and shows plugins no registers, so the
// address is worked out here, from the instruction and from QEMU's own record of the CPU.
#include <stdio.h>
#include <stdlib.h>

#include "trace.h"

// A PRFM's address is the sum of an offset and up to three shifted registers.
typedef struct {
    int number, shift;
} term;
typedef struct {
    int position;
    event_kind kind;
    int64_t offset;
    int count;
    term terms[3];
} prefetch;

static const uint64_t *registers;

// Call it during the marker call close(WARM): it looks for the values that x0 and x8 then have.
void find_registers(void) {
    enum { MAX_WORDS_BEFORE = 1 << 13 };
    const uint64_t *cpu = qemu_get_cpu(0);
    for (registers = cpu; registers <= cpu + MAX_WORDS_BEFORE; registers++)
        if (registers[0] == WARM && registers[8] == SYS_CLOSE) return;
    fputs("cannot find the guest's registers: the in-order cores need QEMU 7.2\n", stderr);
    exit(1);
}

static void on_prefetch(unsigned thread, void *data) {
    if (!trace.warm || thread) return;
    const prefetch *p = data;
    uint64_t address = p->offset;
    for (int i = 0; i < p->count; i++)
        address += registers[p->terms[i].number] << p->terms[i].shift;
    address &= INT64_MAX;
    in_order_request(p->position, address >> LINE_BITS, p->kind);
}

static int field(uint32_t word, int low_bit, int bits) {
    return word >> low_bit & ((1 << bits) - 1);
}

// Adds the offset of a PRFM to the address. Returns false for any other instruction.
static bool decode_prefetch(uint32_t word, prefetch *p) {
    if ((word & 0xFFC00000) == 0xF9800000) {  // a scaled immediate
        p->offset = field(word, 10, 12) * 8;
    } else if ((word & 0xFFE00C00) == 0xF8800000) {  // a signed, unscaled immediate
        p->offset = (int32_t)(word << 11) >> 23;
    } else if ((word & 0xFFE0EC00) == 0xF8A06800) {  // a 64-bit register
        p->terms[p->count++] = (term){field(word, 16, 5), field(word, 12, 1) * 3};
    } else {
        return false;
    }
    p->kind = field(word, 1, 2) ? L2_PREFETCH : PREFETCH;
    return true;
}

// Adds the second operand of a 64-bit ADD to the address. Returns false for any other instruction.
static bool decode_add(uint32_t word, prefetch *p) {
    if ((word & 0xFF800000) == 0x91000000) {  // an immediate
        p->offset += field(word, 10, 12) << (field(word, 22, 1) * 12);
    } else if ((word & 0xFFE00000) == 0x8B000000) {  // a register, shifted left
        p->terms[p->count++] = (term){field(word, 16, 5), field(word, 10, 6)};
    } else {
        return false;
    }
    return true;
}

// QEMU drops a sum that only a PRFM reads, so the ADD that makes the base is redone here.
// Returns the position of that ADD, or else of the PRFM.
static int fold_add(const uint32_t *words, int position, prefetch *p) {
    const int base = field(words[position], 5, 5);
    for (int i = position - 1; i >= 0; i--) {
        const bool is_prefetch = (words[i] & 0xFEC00000) == 0xF8800000;
        const bool is_access = (words[i] & 0x0A000000) == 0x08000000;
        if (is_prefetch) continue;
        if (is_access) break;  // QEMU saves the registers before one
        if (field(words[i], 0, 5) == base && decode_add(words[i], p)) return i;
    }
    return position;
}

void watch_prefetch(struct tb *tb, const uint32_t *words, int position) {
    prefetch p = {.position = position};
    if (!decode_prefetch(words[position], &p)) return;
    const int watched = fold_add(words, position, &p);
    p.terms[p.count++] = (term){field(words[watched], 5, 5), 0};
    prefetch *kept = malloc(sizeof p);
    *kept = p;
    struct insn *insn = qemu_plugin_tb_get_insn(tb, watched);
    qemu_plugin_register_vcpu_insn_exec_cb(insn, on_prefetch, NO_REGS, kept);
}
