// Three kinds of work for the benchmark, which it builds for Arm and for x86-64.
#include <regex.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS 200000
#define TEXT_BYTES (1 << 22)

static char words[WORDS][12];

static uint32_t next_random(void)
{
	static uint64_t state = 1;
	return (uint32_t)((state = state * 6364136223846793005u + 1442695040888963407u) >> 33);
}

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static long sort(void)
{
	for (int i = 0; i < WORDS; i++)
		snprintf(words[i], sizeof *words, "%x", next_random());
	qsort(words, WORDS, sizeof *words, compare);
	return words[WORDS / 2][0];
}

static long match(void)
{
	regex_t pattern;
	long count = 0;
	regcomp(&pattern, "^([0-7]+[a-f])+[89]?(.)$", REG_EXTENDED);
	for (int i = 0; i < WORDS; i++) {
		regmatch_t groups[3];
		snprintf(*words, sizeof *words, "%x", next_random());
		count += !regexec(&pattern, *words, 3, groups, 0);
	}
	regfree(&pattern);
	return count;
}

// The search for repeats that a compressor makes, whose blocks are short.
static long compress(void)
{
	static uint8_t text[TEXT_BYTES];
	static int heads[1 << 16], earlier[TEXT_BYTES];
	long saved = 0;
	memset(heads, 0, sizeof heads);
	for (int i = 0; i < TEXT_BYTES; i++)
		text[i] = (uint8_t)(i > 999 && next_random() % 8 ? text[i - 999]
								 : next_random() % 16);
	for (int i = 1; i < TEXT_BYTES - 64; i++) {
		int *head = &heads[(text[i] << 8 | text[i + 1] << 4 | text[i + 2]) & 0xffff],
		    best = 0;
		for (int at = *head, tries = 4; at && tries--; at = earlier[at]) {
			int size = 0;
			while (size < 32 && text[at + size] == text[i + size])
				size++;
			best = size > best ? size : best;
		}
		earlier[i] = *head;
		*head = i;
		saved += best;
	}
	return saved;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		printf("%ld\n", *argv[1] == 's' ? sort() : *argv[1] == 'm' ? match() : compress());
	return 0;
}
