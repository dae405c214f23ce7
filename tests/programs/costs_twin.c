// A second static function called helper, which also has a part split off.
__attribute__((cold)) void complain(unsigned value);
unsigned twin(unsigned value);

static volatile unsigned other;

static __attribute__((noinline)) unsigned helper(unsigned value)
{
	if (value % 32 == 5) {
		complain(value + 9);
		value ^= other;
	}
	return value + other;
}

unsigned twin(unsigned value)
{
	return helper(value) + 1;
}
