	.intel_syntax noprefix
	.globl _start
_start:	mov ebx, 3
turn:	dec ebx
	jnz turn
	mov eax, 1
last:	int 0x80
