package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/tools/cache"

	"github.com/podtailor/podtailor/internal/cluster/pools"
	"github.com/podtailor/podtailor/pkg/profiles"
)

// listedPool is one pool, with the volumes that it has now.
type listedPool struct {
	ID string `json:"id"`
	profiles.CachePool
	Volumes []listedVolume `json:"volumes"`
}

type listedVolume struct {
	Claim   string    `json:"claim"`
	Size    string    `json:"size"`
	Created time.Time `json:"created"`
	// State is idle, lent, or deleting. Since is when it was lent or given back.
	State string    `json:"state"`
	Since time.Time `json:"since"`
	// Holder is the pod that it is lent to, if that exists.
	Holder string `json:"holder,omitempty"`
	Hits   int    `json:"hits"`
	// IsCleared is set if it goes when its job has ended.
	IsCleared bool `json:"cleared,omitempty"`
}

// poolFilter picks pools. A part that is empty picks all.
type poolFilter struct{ namespace, profile, cache, project string }

func (f *poolFilter) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.namespace, "pod-namespace", "", "only the pools of this `namespace`")
	flags.StringVar(&f.profile, "profile", "", "only the pools of this `profile`")
	flags.StringVar(&f.cache, "cache", "", "only the pools of the caches with this `name`")
	flags.StringVar(&f.project, "project", "", "only the pools of this `project`, by its path or its id")
}

func (f poolFilter) picks(pool profiles.CachePool) bool {
	return (f.profile == "" || f.profile == pool.Profile) &&
		(f.cache == "" || f.cache == pool.Cache) &&
		(f.project == "" || f.project == pool.Project || f.project == pool.ProjectID)
}

// claims returns the claims that podtailor made for the pools that the filter picks, in the order of the list.
func (f poolFilter) claims(ctx context.Context, api pools.API) ([]*pools.Claim, error) {
	claims, err := api.List(ctx, f.namespace)
	if err != nil {
		return nil, fmt.Errorf("listing claims, which --pod-namespace can keep to one namespace: %w", err)
	}
	claims = slices.DeleteFunc(claims, func(c *pools.Claim) bool { return !c.IsOurs || !f.picks(c.Pool) })
	slices.SortFunc(claims, func(a, b *pools.Claim) int {
		return cmp.Or(
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Pool.Profile, b.Pool.Profile),
			cmp.Compare(a.Pool.Cache, b.Pool.Cache),
			cmp.Compare(a.Pool.Project, b.Pool.Project),
			cmp.Compare(a.Pool.ID(), b.Pool.ID()),
			a.Number-b.Number,
		)
	})
	return claims, nil
}

func (a *app) caches() *cobra.Command {
	var flags clusterFlags
	var filter poolFilter
	var output string
	command := &cobra.Command{
		Use:     "caches",
		Short:   "List the pools of caches, with each volume's age, holder and hits",
		Example: "  podtailor caches\n  podtailor caches --project platform/api -o json",
		Args:    cobra.NoArgs,
		RunE: a.running(func(ctx context.Context, _ []string) error {
			install, err := flags.connect()
			if err != nil {
				return err
			}
			listed, err := listPools(ctx, pools.API{Client: install.Client}, filter)
			if err != nil {
				return err
			}
			if output == asJSON {
				return printJSON(a.stdout, orEmpty(listed))
			}
			a.stdout.pools(listed, time.Now())
			return nil
		}),
	}
	flags.add(command)
	filter.add(command)
	outputFlag(command, &output, jsonHelp, asJSON)
	command.AddCommand(a.clearCaches())
	return command
}

func listPools(ctx context.Context, api pools.API, filter poolFilter) (listed []listedPool, _ error) {
	claims, err := filter.claims(ctx, api)
	if err != nil {
		return nil, err
	}
	borrowers := map[string]map[string]string{}
	for _, claim := range claims {
		if claim.IsLent && borrowers[claim.Namespace] == nil {
			borrowers[claim.Namespace], err = api.Borrowers(ctx, claim.Namespace)
			if err != nil {
				return nil, fmt.Errorf("listing the pods of namespace %s: %w", claim.Namespace, err)
			}
		}
		if len(listed) == 0 || listed[len(listed)-1].ID != claim.Pool.ID() {
			listed = append(listed, listedPool{ID: claim.Pool.ID(), CachePool: claim.Pool})
		}
		pool := &listed[len(listed)-1]
		pool.Volumes = append(pool.Volumes, volumeOf(claim, borrowers[claim.Namespace]))
	}
	return listed, nil
}

func volumeOf(claim *pools.Claim, borrowers map[string]string) listedVolume {
	volume := listedVolume{
		Claim:     claim.Name,
		Size:      claim.Pool.Size,
		Created:   claim.CreationTimestamp.UTC(),
		State:     "idle",
		Since:     claim.Since,
		Hits:      claim.Hits(),
		IsCleared: claim.IsCleared,
	}
	if claim.IsLent {
		volume.State, volume.Holder = "lent", borrowers[claim.Token]
	}
	if claim.DeletionTimestamp != nil {
		volume.State = "deleting"
	}
	return volume
}

func (p *printer) pools(listed []listedPool, now time.Time) {
	if len(listed) == 0 {
		p.printf("There is no such pool. A pool appears when its first job takes a volume.\n")
		return
	}
	age := func(since time.Time) string { return duration.HumanDuration(max(0, now.Sub(since))) }
	var volumes int
	var total resource.Quantity
	for _, pool := range listed {
		const title = "Cache %s of profile %s, in %s, for %s"
		p.printf(
			"%s\n",
			p.paint(bold, plain(fmt.Sprintf(title, pool.Cache, pool.Profile, pool.Namespace, pool.CachePool))),
		)
		rows := [][]string{{"CLAIM", "SIZE", "AGE", "HITS", "STATE", "HOLDER"}}
		for _, volume := range pool.Volumes {
			state := volume.State + " for " + age(volume.Since)
			if volume.State == "deleting" {
				state = volume.State
			} else if volume.IsCleared {
				state += ", cleared"
			}
			hits, holder := strconv.Itoa(volume.Hits), cmp.Or(volume.Holder, "-")
			rows = append(rows, []string{volume.Claim, volume.Size, age(volume.Created), hits, state, holder})
			size, _ := resource.ParseQuantity(volume.Size) // The claim was made with this size.
			total.Add(size)
			volumes++
		}
		p.table("  ", rows)
		p.printf("\n")
	}
	p.printf("%s in %s, of %s in all.\n", count(volumes, "volume"), count(len(listed), "pool"), total.String())
}

func (a *app) clearCaches() *cobra.Command {
	var flags clusterFlags
	var filter poolFilter
	var all bool
	command := &cobra.Command{
		Use:   "clear (--all | --project PROJECT | --profile PROFILE | --cache NAME | --pod-namespace NAMESPACE)",
		Short: "Empty some pools, so that their next jobs start afresh",
		Long: "Empty some pools, so that their next jobs start afresh. `podtailor caches` with the same flags lists them.\n\n" +
			"An idle volume is deleted at once. One that a job has is deleted when that job has ended.",
		Example: "  podtailor caches clear --project platform/api --cache gradle\n  podtailor caches clear --all",
		Args:    cobra.NoArgs,
		RunE: a.running(func(ctx context.Context, _ []string) error {
			if all == (filter != poolFilter{}) {
				return misusef("give either --all, or some of --project, --profile, --cache and --pod-namespace")
			}
			install, err := flags.connect()
			if err != nil {
				return err
			}
			return a.clear(ctx, pools.API{Client: install.Client}, filter, all)
		}),
	}
	flags.add(command)
	filter.add(command)
	command.Flags().BoolVar(&all, "all", false, "empty every pool")
	return command
}

func (a *app) clear(ctx context.Context, api pools.API, filter poolFilter, all bool) error {
	claims, err := filter.claims(ctx, api)
	if err != nil {
		return err
	}
	if len(claims) == 0 && !all {
		return errors.New("no pool matches, so nothing was cleared; `podtailor caches` lists them")
	}
	var deleted, marked, failed int
	for _, claim := range claims {
		name := cache.MetaObjectToName(claim)
		isDeleted, err := api.Clear(ctx, name)
		switch {
		case err != nil:
			a.stderr.problem(isError, fmt.Sprintf("claim %s was not cleared: %v", name, err))
			failed++
		case isDeleted:
			deleted++
		default:
			marked++
		}
	}
	a.stdout.printf("Deleted %s.\n", count(deleted, "idle volume"))
	if marked > 0 {
		a.stdout.printf("Marked %s. The server deletes each when its job has ended.\n", count(marked, "lent volume"))
	}
	if failed > 0 {
		return errReported
	}
	return nil
}
