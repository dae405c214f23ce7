@ Calls A32 code three times, whose conditional return is taken only the last time.
	.syntax unified
	.thumb
	.globl _start
	.type _start, %function
_start:	movs r0, #3
1:	blx step
	bne 1b
	movs r7, #1
	svc #0
	.size _start, . - _start

	.arm
	.type step, %function
step:	subs r0, r0, #1
	bxeq lr
	bx lr
	.size step, . - step
