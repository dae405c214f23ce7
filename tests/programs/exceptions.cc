// Exceptions through recursion, destructors and handlers. probe() marks where a stack is of
// interest.
#define KEPT __attribute__((noinline, used))

static volatile int sink;

extern "C" KEPT void probe()
{
	sink = sink + 1;
}

namespace shapes
{
struct guard {
	KEPT ~guard()
	{
		probe();
		sink = sink + 1;
	}
};

template <typename T> KEPT T twice(T value)
{
	sink = sink + 1;
	return value + value;
}

KEPT int area(int side)
{
	return side * sink;
}

KEPT int area(int width, int height)
{
	return width * height * sink;
}
} // namespace shapes

// Each level has a destructor to run, and only one has a handler.
KEPT static void descend(int n)
{
	shapes::guard guard;
	if (!n)
		throw n;
	if (n != 3) {
		descend(n - 1);
		return;
	}
	try {
		descend(n - 1);
	} catch (int) {
		probe();
		throw;
	}
}

// The frames between the handler and the throw are of the same function, and have nothing to run.
KEPT static void pass_through(int n)
{
	if (!n)
		throw 1.0;
	if (n == 3) {
		try {
			pass_through(n - 1);
		} catch (double) {
			probe();
		}
	} else {
		pass_through(n - 1);
	}
	sink = sink + 1;
}

int main()
{
	try {
		descend(4);
	} catch (int) {
		probe();
	}
	pass_through(4);
	sink = shapes::area(2) + shapes::area(2, 3) + shapes::twice(1) + (int)shapes::twice(1.0);
	probe();
	return 0;
}
