// An expression of elements, and the program that computes it for a block of rows.
#pragma once

#include "steps/blocks.h"
#include "steps/functions.h"

typedef struct ag_term {
    ag_function function;
    ag_type type;  // of its value
    // The inputs are numbered first, and then the terms. A term reads only those before it.
    int8_t operands[AG_MAX_ROW_INPUTS];
} ag_term;

// Its value is that of the last term.
typedef struct ag_expression {
    int input_count;
    int term_count;
    ag_term terms[AG_MAX_TERMS];
} ag_expression;

// Checks that a term can take operands of these types, and sets its own. That of a cast is given.
ag_status ag_infer_term(ag_term *term, const ag_type *operands);

// A register holds the rows of one value in a block. The first are the step's views, and each
// instruction writes another: the last into the result, and the others into scratch.
enum { AG_MAX_INSTRUCTIONS = 10 * AG_MAX_TERMS };

typedef enum ag_instruction_kind {
    AG_DO_CAST,
    AG_DO_SCALING,  // between float32 and bytes, by one scale and zero point, if it has them
    AG_DO_ELEMENTWISE,
    AG_DO_INTEGERWISE,
    AG_DO_ACTIVATION,
    AG_DO_LOOP,
} ag_instruction_kind;

typedef struct ag_instruction {
    ag_instruction_kind kind;
    union {
        ag_elementwise elementwise;
        ag_integerwise integerwise;
        ag_activation_kind activation;
        ag_row_loop *loop;
    };
    ag_type type;       // of its result
    ag_type from_type;  // of its first operand
    int operand_count;
    int operands[AG_MAX_ROW_INPUTS];  // registers
    int slot;                         // its result's place in scratch, or AG_RESULT_SLOT
} ag_instruction;

enum { AG_RESULT_SLOT = -1 };

typedef struct ag_program {
    ag_instruction *instructions;
    int count;
    int view_count;
    int slots;
    int64_t widest_bytes;  // of an element in any slot
} ag_program;

// `views` are the result and the inputs, as they are stored: a float32 may be float16 there. The
// program must have room for AG_MAX_INSTRUCTIONS.
void ag_compile(ag_program *program, const ag_expression *expression, const ag_view *views);
// `registers` has the views' rows, and room for the others. The slots lie `slot_bytes` apart.
void ag_run_program(const ag_program *program, const ag_block *block, ag_block_rows *registers,
                    char *slots, int64_t slot_bytes);
