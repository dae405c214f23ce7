# No library, so every instruction that runs is written here. Each label is visited as often as
# test_record.py says.
	.intel_syntax noprefix
	.globl _start
_start:	mov ebx, 5
turn:	call leaf
	dec ebx
	jnz turn
	lea rdi, [rsp - 256]
	mov ecx, 100
fill:	rep stosb
	call here
here:	pop rax
	lea rax, [rip + leave]
	push rax
	ret
leaf:	ret
leave:	mov eax, 60
	mov edi, 42
last:	syscall
