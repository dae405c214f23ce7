extern volatile int total;

inline int bump(int value)
{
	total = total + value;
	return value;
}

inline int twice(int value)
{
	bump(value);
	if (total > 100)
		total = 0;
	return bump(value) + value;
}
