#include "image/findings.h"

static uint64_t identity_of(const struct tw_image *image)
{
	// The running kernel's vdso has no file.
	return tw_hash(image->file.identity, image->layout.build_id.bytes,
		       image->layout.build_id.size);
}

static bool are_images_unchanged(struct tw_images *images, struct tw_reader in)
{
	while (tw_reader_left(&in)) {
		uint32_t number = tw_reader_u32(&in);
		tw_reader_u32(&in);
		uint64_t identity = tw_reader_u64(&in);
		if (in.overrun || number >= images->all.count)
			return false;
		struct tw_image *image = images->all.items[number];
		if (image->origin == TW_IMAGE_SOUGHT &&
		    (!tw_succeeded(tw_image_load(images, image)) || identity_of(image) != identity))
			return false;
	}
	return true;
}

bool tw_findings_adopt(struct tw_images *images, struct tw_reader in)
{
	if (!are_images_unchanged(images, in))
		return false;
	while (tw_reader_left(&in)) {
		struct tw_image *image = images->all.items[tw_reader_u32(&in)];
		image->findings |= tw_reader_u32(&in);
		tw_reader_u64(&in);
	}
	return true;
}

void tw_findings_write(const struct tw_images *images, struct tw_buffer *out)
{
	TW_EACH (each, &images->all) {
		const struct tw_image *image = *each;
		if (!image->loaded && !image->findings)
			continue;
		tw_buffer_number(out, image->index, 4);
		tw_buffer_number(out, image->findings, 4);
		tw_buffer_number(out, identity_of(image), 8);
	}
}
