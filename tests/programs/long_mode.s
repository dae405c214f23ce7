# The firmware of a machine that turns on paging with the tables at ROOT, and halts.
	.intel_syntax noprefix
	.code16
start:
	cli
	mov eax, CR4_BITS
	mov cr4, eax
	mov eax, ROOT
	mov cr3, eax
	mov ecx, 0xc0000080
	mov eax, 0x900
	xor edx, edx
	wrmsr
	mov eax, 0x80000011
	mov cr0, eax
halt:
	hlt
	jmp halt
	.org 0xfff0
	jmp start
	.org 0x10000
