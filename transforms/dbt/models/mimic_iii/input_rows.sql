-- CareVue has point entries, on separate rows for rates and for amounts.
with rates as (
    select
        stay_id,
        itemid,
        charttime as starttime,
        -- A rate holds until the next entry. Entries are hourly, so two silent hours end it.
        least(
            lead(charttime) over (partition by stay_id, itemid order by charttime, rate),
            charttime + interval 2 hour
        ) as endtime,
        if(stopped in ('Stopped', 'D/C''d'), 0, rate) as rate,
        rateuom
    from {{ source('staged', 'inputevents_cv') }}
    where rate is not null or stopped in ('Stopped', 'D/C''d')
),

-- An amount went in before it was charted, so it belongs to the bin that ends then.
amounts as (
    select
        stay_id,
        itemid,
        charttime - interval 1 second as starttime,
        charttime as endtime,
        amount,
        amountuom
    from {{ source('staged', 'inputevents_cv') }}
    where amount is not null
)

select * from {{ source('staged', 'inputevents') }}
union all by name
select * from rates
union all by name
select * from amounts
