// What the plugin uses of QEMU 7.2. Debian ships no header; this is version 1 of the interface.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

struct tb;  // a translation block: guest instructions that run in a row
struct insn;
typedef void exec_callback(unsigned thread, void *data);
typedef void memory_callback(unsigned thread, uint32_t access, uint64_t address, void *data);
typedef void syscall_callback(uint64_t id, unsigned thread, int64_t number, uint64_t argument);
enum { NO_REGS = 0, READ_WRITE = 3 };

size_t qemu_plugin_tb_n_insns(const struct tb *);
struct insn *qemu_plugin_tb_get_insn(const struct tb *, size_t index);
const void *qemu_plugin_insn_data(const struct insn *);
bool qemu_plugin_mem_is_store(uint32_t access);
unsigned qemu_plugin_mem_size_shift(uint32_t access);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t id, struct tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct tb *, exec_callback *, int flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct insn *, exec_callback *, int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(struct insn *, memory_callback *, int flags, int accesses,
                                      void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, syscall_callback *);

// Exported by QEMU, though not part of the interface.
const uint64_t *qemu_get_cpu(int index);
