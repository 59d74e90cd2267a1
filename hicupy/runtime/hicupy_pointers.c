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

/* The two halves of a HICUPY_SLOT. */
static size_t offset_of(const hicupy_section *section, size_t slot)
{
    return section->pointers[1 + slot % section->pointers[0]] % HICUPY_SLOT(0, 1);
}

static size_t target_of(const hicupy_section *section, size_t slot)
{
    return section->pointers[1 + slot % section->pointers[0]] / HICUPY_SLOT(0, 1);
}

uintptr_t hicupy_slot_address(const hicupy_copy *copy, size_t slot)
{
    const unsigned long *pointers = copy->section.pointers;
    return copy->box.begin + slot / pointers[0] * copy->section.element + offset_of(&copy->section, slot);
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

void hicupy_restore_value(const hicupy_section *section, char *value)
{
    for (size_t n = 0; section->pointers && n < section->pointers[0]; n++) {
        hicupy_slot slot = {0, 0, false, false};
        observe(&slot, load(value + offset_of(section, n)));
        store(value + offset_of(section, n), slot.host);
    }
}

/* An address with no copy may be the end of an array, or the start of the next one, which has none.
   It counts as an end if a pointer beside it leads into that array. */
static hicupy_copy *ending_at(uintptr_t host, const hicupy_slot *beside, size_t count)
{
    hicupy_copy *copy = hicupy_find(host - 1, 0, HICUPY_ANY_COPY);
    for (size_t n = 0; copy && n < count; n++)
        if (copy->box.array_begin <= beside[n].host && beside[n].host < host) return copy;
    return NULL;
}

static uintptr_t translate(hicupy_region *region, uintptr_t host, size_t target, const hicupy_slot *beside, size_t count)
{
    bool written = region->options & HICUPY_WRITES_REACHED;
    hicupy_section shaped;
    if (!host) return 0;
    hicupy_copy *copy = hicupy_find(host, 0, HICUPY_ANY_COPY);
    /* A struct and its first member have one address, but a copy of the member will not do for the struct. */
    if (copy && copy->section.element < target && !hicupy_box_holds(&copy->box, host, target)) copy = NULL;
    if (!copy && hicupy_shape_at(host, &shaped)) copy = hicupy_copy_implicitly(region, &shaped, written);
    if (!copy) copy = ending_at(host, beside, count);
    if (copy) hicupy_join(region, copy, written && copy->kind != HICUPY_CONSTANT_COPY);
    region->launch->follows_pointers |= !copy;
    return hicupy_is_sequential ? host : copy ? (uintptr_t)hicupy_on_device(copy, host) : host | UNMAPPED;
}

/* Beside a slot are the others of its struct, or in an array of pointers the one before. */
static uintptr_t translate_slot(hicupy_region *region, const hicupy_copy *copy, size_t slot)
{
    size_t each = copy->section.pointers[0], first = each > 1 ? slot - slot % each : slot - (slot > 0);
    return translate(region, copy->slots[slot].host, target_of(&copy->section, slot), copy->slots + first, each);
}

void hicupy_patch_value(hicupy_region *region, const hicupy_section *section, char *value)
{
    size_t count = section->pointers ? section->pointers[0] : 0;
    hicupy_slot slots[count + 1];
    for (size_t n = 0; n < count; n++) slots[n].host = load(value + offset_of(section, n));
    for (size_t n = 0; n < count; n++)
        store(value + offset_of(section, n), translate(region, slots[n].host, target_of(section, n), slots, count));
}

void hicupy_patch(hicupy_region *region, hicupy_copy *copy)
{
    bool stale = false;
    for (size_t n = 0; n < copy->slot_count; n++)
        if (copy->slots[n].defined) stale |= translate_slot(region, copy, n) != copy->slots[n].device;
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
        if (slot->defined) store(place, slot->device = translate_slot(region, copy, n));
    }
    hicupy_check(region->site, hicupy_the_device.upload(copy->device, image, bytes, 1, bytes), action, copy->section.name);
    free(image);
}
