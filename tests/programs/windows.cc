// A DLL with members, templates, nested inlined calls, imports and each calling convention.
#include "windows_inlined.h"

#define EXPORT __declspec(dllexport)
#define KEPT __attribute__((noinline))

extern "C" int borrowed(int value);
volatile int total;

namespace shapes {
struct Box {
	int width, height;
	EXPORT Box(int side);
	EXPORT ~Box();
	EXPORT bool operator!=(const Box &other) const;
	int area() const
	{
		total = width;
		return twice(width) * height;
	}
};

KEPT Box::Box(int side) : width(side), height(side + total)
{
}

KEPT Box::~Box()
{
	total = area();
}

bool Box::operator!=(const Box &other) const
{
	return area() != other.area();
}

template <typename T> KEPT T larger(T one, T other)
{
	total = 1;
	return one > other ? one : other;
}

inline int sum(int count)
{
	int result = 0;
	for (int i = 0; i < count; i++)
		result += twice(i);
	return result;
}
}

KEPT static int hidden(int value)
{
	total = value;
	return value * 7;
}

extern "C" EXPORT int measure(int side)
{
	shapes::Box box(side);
	return box.area() + shapes::sum(side) + hidden(side) + shapes::larger(side, 3) +
	       shapes::larger<char>('a', (char)side);
}

extern "C" EXPORT int __stdcall lend(int value)
{
	return borrowed(value) + 1;
}

extern "C" EXPORT int __fastcall straight(int value)
{
	return hidden(value) + total;
}
