#include "base/channel.h"

#include <errno.h>
#include <sys/socket.h>

static ssize_t send_some(int channel, const void *bytes, size_t size)
{
	ssize_t sent = send(channel, bytes, size, MSG_NOSIGNAL);
	return sent < 0 && errno == ENOTSOCK ? write(channel, bytes, size) : sent;
}

bool tw_send_all(int channel, const void *bytes, size_t size)
{
	for (ssize_t sent; size; size -= (size_t)sent, bytes = (const uint8_t *)bytes + sent)
		if ((sent = TEMP_FAILURE_RETRY(send_some(channel, bytes, size))) <= 0)
			return false;
	return true;
}

bool tw_receive_all(int channel, void *bytes, size_t size)
{
	for (ssize_t got; size; size -= (size_t)got, bytes = (uint8_t *)bytes + got)
		if ((got = TEMP_FAILURE_RETRY(read(channel, bytes, size))) <= 0)
			return false;
	return true;
}
