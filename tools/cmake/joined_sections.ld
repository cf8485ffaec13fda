/* For `ld -r`. Each inline function has sections of its own, whose headers and names outweigh its code. */
SECTIONS {
  .text 0 : { *(.text .text.*) }
  .gcc_except_table 0 : { *(.gcc_except_table .gcc_except_table.*) }
  .rodata 0 : { *(.rodata .rodata._Z*) }
  .data.rel.ro 0 : { *(.data.rel.ro .data.rel.ro.*) }
}
