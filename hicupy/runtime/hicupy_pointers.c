/* Pointers inside device copies. The device holds its own addresses, and the host never sees one. */
#include "hicupy_internal.h"

/* Set in a pointer whose target has no device copy, so that following it faults on any device. */
#define UNMAPPED ((uintptr_t)1 << 55)

static uintptr_t load(const char *bytes)
{
    uintptr_t value;
    return *(uintptr_t *)memcpy(&value, bytes, sizeof value);
}

static void store(char *bytes, uintptr_t value) { memcpy(bytes, &value, sizeof value); }

uintptr_t hicupy_slot_address(const hicupy_copy *copy, size_t slot)
{
    const unsigned long *pointers = copy->section.pointers;
    return copy->box.begin + slot / pointers[0] * copy->section.element + pointers[1 + slot % pointers[0]];
}

/* Steps through the slots within a box. Start with SIZE_MAX. */
static bool next_slot(const hicupy_copy *copy, const hicupy_box *box, size_t *slot)
{
    if (!copy->slot_count || !box->run) return false;
    if (!++*slot) *slot = (box->begin - copy->box.begin) / copy->section.element * copy->section.pointers[0];
    for (; *slot < copy->slot_count && hicupy_slot_address(copy, *slot) < box->end; ++*slot)
        if (hicupy_box_holds(box, hicupy_slot_address(copy, *slot), sizeof(void *))) return true;
    return false;
}

void hicupy_note_pointers(hicupy_copy *copy, const hicupy_box *box, const char *span)
{
    for (size_t n = SIZE_MAX; next_slot(copy, box, &n);) {
        uintptr_t value = load(span + (hicupy_slot_address(copy, n) - box->begin));
        copy->slots[n] = (hicupy_slot){value, value, true, false};
    }
}

/* Learns what a kernel has stored in a slot. */
static void observe(hicupy_slot *slot, uintptr_t device)
{
    if (slot->defined && device == slot->device) return;
    hicupy_copy *target = hicupy_find_on_device(device);
    if (target)
        *slot = (hicupy_slot){target->box.begin + (device - (uintptr_t)target->device), device, true, true};
    else if (!device || device >> 55 == 1)
        *slot = (hicupy_slot){device & ~UNMAPPED, device, true, true};
}

void hicupy_restore_pointers(hicupy_copy *copy, const hicupy_box *box, char *fetched, const char *kept)
{
    for (size_t n = SIZE_MAX; next_slot(copy, box, &n);) {
        size_t offset = hicupy_slot_address(copy, n) - box->begin;
        hicupy_slot *slot = &copy->slots[n];
        observe(slot, load(fetched + offset));
        store(fetched + offset, kept && !slot->moved ? load(kept + offset) : slot->host);
    }
}

uintptr_t hicupy_translate(hicupy_region *region, uintptr_t host)
{
    bool written = region->options & HICUPY_WRITES_REACHED;
    hicupy_section shaped;
    if (!host) return 0;
    hicupy_copy *copy = hicupy_find(host, 0, HICUPY_ANY_COPY);
    if (!copy && hicupy_shape_at(host, &shaped)) copy = hicupy_copy_implicitly(region, &shaped, written);
    if (!copy) copy = hicupy_find(host - 1, 0, HICUPY_ANY_COPY); /* the end of an array */
    if (copy) hicupy_join(region, copy, written && copy->kind != HICUPY_CONSTANT_COPY);
    region->launch->follows_pointers |= !copy;
    return hicupy_is_sequential ? host : copy ? (uintptr_t)hicupy_on_device(copy, host) : host | UNMAPPED;
}

void hicupy_patch(hicupy_region *region, hicupy_copy *copy)
{
    bool stale = false;
    for (hicupy_slot *slot = copy->slots; slot < copy->slots + copy->slot_count; slot++)
        if (slot->defined) stale |= hicupy_translate(region, slot->host) != slot->device;
    if (!stale) return;

    size_t bytes = copy->box.end - copy->box.begin;
    char *image = hicupy_zeroed(region->site, 1, bytes);
    const char *action = "set the pointers in";
    hicupy_wait();
    hicupy_check(region->site, hicupy_the_device.download(image, copy->device, bytes, 1, bytes), action, copy->section.name);
    for (size_t n = 0; n < copy->slot_count; n++) {
        char *place = image + (hicupy_slot_address(copy, n) - copy->box.begin);
        hicupy_slot *slot = &copy->slots[n];
        observe(slot, load(place));
        if (slot->defined) store(place, slot->device = hicupy_translate(region, slot->host));
    }
    hicupy_check(region->site, hicupy_the_device.upload(copy->device, image, bytes, 1, bytes), action, copy->section.name);
    free(image);
}
